"""polylayout fetch"""


def command() -> None:
    """Download the encoder (88 MB) now, so that a robot can start with no network."""
    from polylayout_ros.perception.weights import encoder_file

    print(f"The encoder is in {encoder_file()}")
