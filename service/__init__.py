"""The gRPC server, the training worker, and the core they share."""

import logging

# An embedded registry logs only if the program that holds it has set logging up.
logging.getLogger(__name__).addHandler(logging.NullHandler())
