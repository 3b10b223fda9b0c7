"""What each RPC does. Nothing here knows how a call arrived."""
