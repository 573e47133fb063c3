"""One network's recovery, with its training; nothing that it raises gets past here."""

from collections import Counter
from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np

from reknit.arrays import Floats
from reknit.recovery import Lesson, Model, Recovery, Traits, Verdicts, train
from reknit.stream.ledger import Ledger
from reknit.stream.options import EngineOptions
from reknit.stream.records import SECOND

Answer = TypeVar("Answer")
STRIKES = 5  # steps in a row that fail before the network starts afresh


def no_verdicts(size: int) -> Verdicts:
    unknown = np.full(size, np.nan)
    return Verdicts(np.zeros(size, np.int8), unknown, unknown, unknown, unknown)


class Learner:
    def __init__(self, name: str, options: EngineOptions, ledger: Ledger) -> None:
        self.name, self.options, self.ledger = name, options, ledger
        self.recovery: Recovery | None = None  # made when the first step closes, which a stray name's never does
        self.pupil: Recovery | None = None  # the one whose lesson is out
        self.trainings = Counter({"adopted": 0, "rejected": 0, "failed": 0})
        self.model_time: int | None = None
        self.strikes = 0
        self.crowd = 0

    def start(self, traits: list[Traits]) -> None:
        self.recovery, self.model_time, self.strikes, self.crowd = Recovery(*self.settings()), None, 0, 0
        self.attempt(lambda recovery: recovery.add(traits))

    def settings(self) -> tuple[Literal["blend", "paper"], int | None]:
        interval = self.options.retrain_interval
        return self.options.estimator, None if interval is None else round(interval * SECOND)

    def configure(self, options: EngineOptions) -> None:
        before, self.options = self.settings(), options
        if self.recovery is not None and self.settings() != before:
            self.recovery = Recovery.restore(self.recovery.state(), *self.settings())

    def attempt(self, action: Callable[[Recovery], Answer]) -> Answer | None:
        if self.recovery is None:
            return None
        try:
            return action(self.recovery)
        except Exception as error:
            self.ledger.errors.append((self.name, error))
            return None

    def judge(self, column: Floats, time: int) -> Verdicts | None:
        """None if the recovery failed."""
        if self.recovery is None:
            return no_verdicts(len(column))
        return self.attempt(lambda recovery: recovery.judge(column, time))

    def advance(self, column: Floats, time: int) -> Verdicts | None:
        if not 0.8 * self.crowd <= self.ledger.sensors <= 1.25 * self.crowd:
            self.crowd = self.ledger.sensors
            self.attempt(lambda recovery: recovery.economise(self.crowd))
        verdicts = self.attempt(lambda recovery: recovery.advance(column, time))
        self.strikes = self.strikes + 1 if verdicts is None else 0
        if self.strikes >= STRIKES:
            self.recovery = None
        elif self.pupil is None and self.attempt(Recovery.wants_training):
            self.study()
        return verdicts

    def study(self) -> None:
        if not self.ledger.recorded:
            self.ledger.studious[self.name] = None
        elif (lesson := self.lesson()) is not None:
            self.adopt(self.attempt(lambda _: train(lesson)))

    def lesson(self) -> Lesson | None:
        lesson = self.attempt(Recovery.lesson)
        self.pupil = None if lesson is None else self.recovery
        return lesson

    def adopt(self, model: Model | None) -> str:
        """Take the outcome of the lesson that is out: None if training failed."""
        pupil, self.pupil = self.pupil, None
        if model is None:
            outcome = "failed"
        elif pupil is self.recovery and self.attempt(lambda recovery: recovery.adopt(model)):
            outcome, self.model_time = "adopted", self.ledger.wall
        else:
            outcome = "rejected"
        self.trainings[outcome] += 1
        return outcome
