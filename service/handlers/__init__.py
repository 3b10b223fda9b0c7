"""What each RPC does. Nothing here knows how a call arrived.

A handler is an ordinary blocking function, on a thread of its own. One that waits for a job or a
model does so inside `caller.standing_aside()`, which frees its place for another call.
"""
