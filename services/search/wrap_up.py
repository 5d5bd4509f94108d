"""The end of a search: the winner's refit on all rows, and its out-of-fold predictions."""

from collections.abc import Iterable

from scorewell.services.search.plan import Plan
from scorewell.services.training.orders import Delivery, Member, Order, Predict, Refit


class WrapUp:
    def __init__(self, plan: Plan, predicted_folds: Iterable[int]) -> None:
        self._needs_model, self._shuffles = plan.refit, plan.shuffles
        self.for_calibration = plan.calibrate is not None
        self._unpredicted = set(range(plan.prediction_folds)) - set(predicted_folds)
        self._prediction_error: str | None = None
        # By candidate; None while the refit runs. A leader's may start before the winner is known.
        self._refits: dict[int, Delivery | None] = {}
        self._winner: int | None = None
        # The folds and their predictions that the store has yet to get.
        self.new_predictions: list[tuple[int, bytes]] = []

    @property
    def has_begun(self) -> bool:
        return self._winner is not None

    @property
    def is_done(self) -> bool:
        lacks_model = self._needs_model and self._winners_refit is None
        return self.has_begun and not lacks_model and not self._unpredicted

    @property
    def may_refit_early(self) -> bool:
        return self._needs_model and not self._refits

    @property
    def _winners_refit(self) -> Delivery | None:
        return None if self._winner is None else self._refits.get(self._winner)

    @property
    def model(self) -> bytes | None:
        return self._winners_refit.file if self._winners_refit else None

    @property
    def error(self) -> str | None:
        """Why the model or the predictions are missing."""
        refit_error = self._winners_refit.summary.error if self._winners_refit else None
        return refit_error or self._prediction_error

    def takes_predictions(self, fold: int) -> bool:
        """Whether those of the winner's scored fit would do. Shuffles get a task, and so a time limit, of their own."""
        return fold in self._unpredicted and self._shuffles is None

    def refit(self, member: Member) -> Refit:
        self._refits[member.number] = None
        return Refit(member)

    def refit_once(self, member: Member) -> list[Order]:
        """The order for this candidate's refit, unless none is needed or one has been made."""
        return [self.refit(member)] if self._needs_model and member.number not in self._refits else []

    def has_refit_of(self, number: int) -> bool:
        return not self._needs_model or self._refits.get(number) is not None

    def forget(self, order: Order) -> None:
        if isinstance(order, Refit):
            del self._refits[order.member.number]

    def begin(self, winner: Member) -> list[Order]:
        """Returns the orders that are left."""
        self._winner = winner.number
        predictions = (
            Predict(fold, winner, self.for_calibration, self._shuffles) for fold in sorted(self._unpredicted)
        )
        return [*self.refit_once(winner), *predictions]

    def receive(self, order: Order, delivery: Delivery) -> None:
        if isinstance(order, Refit):
            self._refits[order.member.number] = delivery
        elif delivery.file is not None:
            self.new_predictions.append((order.fold, delivery.file))
            self._unpredicted.discard(order.fold)
        elif isinstance(order, Predict):
            self._prediction_error = delivery.summary.error
            self._unpredicted.clear()
