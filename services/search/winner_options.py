"""What a request wants of its winner beyond the model. All of it comes from the winner's fits on the folds."""

from scorewell.schemas.search import SearchRequest
from scorewell.services.search.calibration import check_calibration
from scorewell.services.search.importance import plan_shuffles
from scorewell.services.search.plan import Planned


def with_winner_options(planned: Planned, request: SearchRequest) -> Planned:
    plan, data = planned.plan, planned.data
    if request.calibrate or request.importance:
        plan.prediction_folds = data.folds.first_pass()
    if request.calibrate:
        check_calibration(data, plan.prediction_folds)
        plan.calibrate = request.calibrate
    if request.importance:
        plan.shuffles = plan_shuffles(data, plan.prediction_folds, plan.time_budget_s)
    return planned
