"""A write either finishes or leaves what was there."""

import os
import stat

import pytest
from sklearn.svm import SVC

from skface import load_model, save_model
from skface.io.atomic import atomic_path


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "modèle 1.skface"
    save_model(SVC(C=2), path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(SVC(C=3), path)
    assert load_model(path).C == 2
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and POSIX permissions")
def test_a_write_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target.txt", tmp_path / "link.txt"
    target.touch(0o640)
    link.symlink_to(target)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)


def test_a_write_to_a_wrong_place_names_it(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing.model"):
        save_model(SVC(), tmp_path / "missing" / "model")
    with pytest.raises(OSError, match="is a folder"):
        save_model(SVC(), tmp_path)
