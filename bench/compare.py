"""Run fastvec and its peers by turns on one corpus, and print speed ratios beside scores."""

from . import other_peers, subword_peers, training_peers
from .setting import run_stages

if __name__ == "__main__":
    run_stages(__doc__, training_peers.STAGES | subword_peers.STAGES | other_peers.STAGES, default=["skipgram", "cbow"])
