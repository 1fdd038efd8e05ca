"""Keeps a frozen sensor's repeats out of the scores, though it is found out only after some were scored."""

from livesysid.core.committee.state import Score
from livesysid.core.jit import Floats, kernel


@kernel
def mark(score: Score, kept: Floats) -> None:
    kept[0], kept[1], kept[2] = score.steps, score.step_error, score.step_baseline
    kept[3], kept[4], kept[5] = score.forecasts, score.forecast_error, score.forecast_baseline
    kept[6], kept[7] = score.recent_forecast_error, score.recent_forecast_baseline


@kernel
def retract(score: Score, kept: Floats) -> None:
    """Back to the latest `mark`."""
    score.steps, score.step_error, score.step_baseline = int(min(kept[0], score.steps)), kept[1], kept[2]
    score.forecasts, score.forecast_error, score.forecast_baseline = (
        int(min(kept[3], score.forecasts)),
        kept[4],
        kept[5],
    )
    score.recent_forecast_error, score.recent_forecast_baseline = kept[6], kept[7]
