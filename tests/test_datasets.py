import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fastvec import datasets
from fastvec._base.shipped import shipped_toml
from fastvec.cli import main

BOOK = (
    "Header\r\n*** START OF THIS PROJECT GUTENBERG EBOOK ***\r\n\r\nProduced by volunteers\r\n\r\n"
    + "Cæsar left\r\nItaly.\r\n\r\n" * 5
    + "[Footnote 1: Troops.]\r\n\r\nEnd of the Project Gutenberg EBook\r\n*** END ***\r\nLicence"
)


@pytest.fixture
def served(write, tmp_path, monkeypatch):
    """The catalogue, pointed at small files on a local server. Yields the paths requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    catalogue = shipped_toml("datasets.toml")
    for dataset in catalogue.values():
        for name, entry in dataset["files"].items():
            text = BOOK if "encoding" in entry else f"text,category\nfrom {name},card\n"
            content = text.encode(entry.get("encoding", "utf-8"), "ignore")
            write(f"served/{name}", content)
            entry.update(
                url=f"http://127.0.0.1:{server.server_port}/{name}", sha256=hashlib.sha256(content).hexdigest()
            )
    monkeypatch.setattr(datasets, "shipped_toml", lambda _: catalogue)
    monkeypatch.setenv("FASTVEC_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield requests
    server.shutdown()
    server.server_close()


def test_gibbon_downloads_once_and_drops_gutenbergs_text(served, capsys):
    corpus = datasets.gibbon()
    assert set(corpus.words) == {"cæsar", "csar", "left", "italy", "footnote", "1", "troops"}
    assert (corpus.n_documents, corpus.count("cæsar")) == (36, 15)
    use = corpus.concordance("troops")[-1]
    assert (use.file, use.written[1].lower()) == ("gibbon/736.txt", "troops")
    assert use.written[1] in BOOK.splitlines()[use.line - 1]
    assert datasets.gibbon(tokenizer="whitespace").count("Italy.") == 30
    assert main(["demo", "gibbon"]) == 0
    assert "italy: " in capsys.readouterr().out
    assert len(served) == 6


def test_banking77(served):
    assert datasets.banking77() == ((["from train.csv"], ["card"]), (["from test.csv"], ["card"]))


@pytest.mark.parametrize("fault", ["missing", "altered"])
def test_a_failed_download_says_what_to_put_where(served, write, tmp_path, fault):
    path = write("served/735.txt", "altered")
    if fault == "missing":
        path.unlink()
    with pytest.raises(OSError, match=r"data.gibbon.*FASTVEC_DATA.*735.txt from http.*736.txt from http"):
        datasets.gibbon()
    assert len(list((tmp_path / "data" / "gibbon").iterdir())) == 4


def test_a_wrong_local_file_is_reported(served, write, tmp_path):
    (tmp_path / "data").mkdir()
    write("data/gibbon/731.txt", "mine")
    with pytest.raises(ValueError, match="731.txt.*SHA-256"):
        datasets.gibbon()
