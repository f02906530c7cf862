"""Counts the chunks that the loop over samples deals out, which tells how many workers it took."""

from skface._parallel import _CHUNKS_PER_THREAD, map_each

THREAD = _CHUNKS_PER_THREAD


class _Counted(list):
    slices = 0

    def __getitem__(self, index):
        self.slices += 1
        return super().__getitem__(index)


def n_chunks(n_jobs):
    """Give 1 where the loop runs in place, else ``THREAD`` a thread or four a process."""
    items = _Counted(range(8 * THREAD))
    assert map_each(abs, items, n_jobs) == items
    return items.slices or 1
