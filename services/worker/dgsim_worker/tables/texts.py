"""Numbers for labels and for the log's kinds, so that a column of text is a column of words."""

import threading

import numpy as np


class Texts:
    def __init__(self) -> None:
        self.all: list[str] = []
        self._numbers: dict[str, int] = {}
        self._lock = threading.Lock()
        self._leads_to_ranks = np.zeros(1, np.int64)
        self._ranks = np.empty(0, np.int64)
        self.are_ordered = False

    def number_of(self, text: str) -> int:
        if (number := self._numbers.get(text)) is None:
            with self._lock:
                self.all.append(str(text))
                number = self._numbers.setdefault(text, len(self.all) - 1)
        return number

    def numbered(self, texts: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.number_of, texts.tolist()), np.int64, len(texts))

    def spelled(self, numbers: np.ndarray) -> np.ndarray:
        return np.array([self.all[number] for number in numbers.tolist()], object)

    def ranks_word(self) -> int:
        """For a condition that orders text: the word that leads to each one's place in the alphabet."""
        self.are_ordered = True
        return int(self._leads_to_ranks.ctypes.data)

    def update_ranks(self) -> None:
        """Only while no op is running."""
        if self.are_ordered and len(self._ranks) < len(self.all):
            self._ranks = np.unique(np.array(self.all, object), return_inverse=True)[1].astype(np.int64)
            self._leads_to_ranks[0] = self._ranks.ctypes.data
