"""Train a network: `python train.py --help`. The same program as `sigmoidlab train`."""

import sys

from sigmoidlab.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
