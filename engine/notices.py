"""Tells the user something that is no error, such as which rows were left out."""

import logging

LOGGER = "elver.workflows"  # the manual names it, for programs that set logging up


def notify(*notices: str) -> None:
    for notice in notices:
        logging.getLogger(LOGGER).warning("%s", notice)
