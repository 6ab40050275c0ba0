"""One generation's dealings with people: proposals on their way to the journal, and whether a pause has taken hold."""

from collections import deque

from dgsim_shared.records.interventions import Docket, Intervention, Proposal, Verdict
from dgsim_shared.records.steering import Steering
from dgsim_stdb.runfile.archiver import Archiver


class Proposals:
    """Only the archiver's thread may call `hear`. Any may call the rest, and none of those waits for the file."""

    def __init__(self) -> None:
        self._waiting = deque[Proposal]()
        self._taken: dict[str, Verdict | None] = {}
        self._entered: str | None = None
        self._held_under: int | None = None

    def take(self, proposal: Proposal) -> bool:
        """False if it has been here before."""
        if is_new := proposal.id not in self._taken:
            self._taken[proposal.id] = None
            self._waiting.append(proposal)
        return is_new

    def verdict(self, proposal_id: str) -> Verdict | None:
        """An `Intervention` is given out only once it is in the file."""
        return self._taken.get(proposal_id)

    def docket(self) -> Docket:
        return Docket(next(iter(self._waiting.copy()), None), self._entered)

    def is_held(self, steering: Steering) -> bool:
        return self._held_under == steering.serial

    def hear(
        self, verdict: Verdict | None, held_under: int | None, archiver: Archiver, fingerprint: str | None
    ) -> bool:
        """What the coordinator says, perhaps again or late. True if it was news."""
        is_news = False
        if verdict and self._waiting and self._waiting[0].id == verdict.id:
            if isinstance(verdict, Intervention):
                archiver.enter(verdict, fingerprint)
                self._entered = verdict.id
            self._taken[self._waiting.popleft().id], is_news = verdict, True
        if held_under is not None and (self._held_under is None or held_under > self._held_under):
            archiver.keep_head(fingerprint)
            self._held_under, is_news = held_under, True
        return is_news
