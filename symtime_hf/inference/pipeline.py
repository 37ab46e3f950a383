"""The pipeline: one loaded model, and a method for each thing to do with a series."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

import symtime_hf
from symtime_hf.checks import quantile_levels
from symtime_hf.data.columns import Names
from symtime_hf.data.frames import like
from symtime_hf.data.markers import as_markers
from symtime_hf.data.panel import Panel, TableOptions, to_panel
from symtime_hf.inference import results
from symtime_hf.inference.backtest import run_backtest
from symtime_hf.inference.detect import Detection, detect_series, threshold_for
from symtime_hf.inference.distributed import Runner
from symtime_hf.inference.forecast import Request
from symtime_hf.inference.inputs import Inputs
from symtime_hf.inference.outlook import Job
from symtime_hf.inference.pairing import labelled_panel, training_cases, with_references
from symtime_hf.inference.report import check_report, write_report
from symtime_hf.integrations.dispatch import also_on_spark

if TYPE_CHECKING:
    from symtime_hf.inference.match import Matcher
    from symtime_hf.inference.monitor import Monitor
    from symtime_hf.inference.plots import Canvas
    from symtime_hf.models import SymTimeForAnomalyDetection, SymTimeForForecasting, SymTimeForImputation

QUANTILES = (0.1, 0.5, 0.9)


class SymTimePipeline:
    """Forecast, fill, screen, embed and classify series, and match them with formulas.

    `data` is one series, a list of series, or a table. A series is an array, tensor or list, `(time,)` or
    `(time, channels)`, with NaN for a missing value. A table is from pandas, polars or datasets, wide or long, and
    its answer is a table of the same library; `TableOptions` lists the keywords that say how to read it. Every method
    but `match` and `monitor` takes `plot`: a file name, or a matplotlib `Figure` to draw on. `forecast`, `backtest`
    and `detect` also take a Spark DataFrame.

    Example:
        >>> pipe = SymTimePipeline.from_pretrained("symtime-base")
        >>> pipe.forecast([112, 118, 132, 129, 121, 135], 3).quantiles.shape
        (3, 3)

    Args:
        model: a loaded SymTime model.
        batch_size: series in one call of the model. Working memory follows it; results do not.
        progress: show a bar during long work; None shows it on a terminal.
        distributed: share the series among the processes of `accelerate launch`, which must all make the same calls.
    """

    def __init__(
        self, model: Any, *, batch_size: int = 256, progress: bool | None = None, distributed: bool = False
    ) -> None:
        self.model = model
        self.runner = Runner(batch_size, progress, distributed)
        self._hub_kwargs: dict[str, Any] = {}

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str] = "symtime-base",
        *,
        device: Any = None,
        dtype: Any = None,
        batch_size: int = 256,
        progress: bool | None = None,
        distributed: bool = False,
        **hub_kwargs: Any,
    ) -> Self:
        """Load "symtime-base", "symtime-small", a folder or a Hub id, on the GPU if there is one.

        `hub_kwargs`, such as `revision` and `token`, go to the Hub.
        """
        from symtime_hf.hub.loading import load_model

        if distributed and device is None:
            device = Runner.processes().device
        model = load_model(name, device=device, dtype=dtype, **hub_kwargs)
        pipe = cls(model, batch_size=batch_size, progress=progress, distributed=distributed)
        pipe._hub_kwargs = hub_kwargs
        return pipe

    @also_on_spark
    def forecast(
        self,
        data: Any,
        horizon: int | None = None,
        *,
        quantiles: Sequence[float] = QUANTILES,
        future: Any = None,
        past_covariates: Names | None = None,
        holidays: str | None = None,
        cross_learning: bool = True,
        totals: Any = None,
        cumulative: bool = False,
        components: bool = False,
        nonnegative: bool | None = None,
        plot: "Canvas | None" = None,
        report: str | os.PathLike[str] | None = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """Forecast each series and channel from its latest 4,096 steps, or more where it has a longer period.

        Args:
            horizon: steps to forecast; a fine-tuned model's own if left out.
            quantiles: levels from 0.01 to 0.99.
            future: a table of covariates known over the horizon, such as prices, whose past is in `data`.
            past_covariates: columns known only up to the origin, such as orders that lead shipments.
            holidays: a country or subdivision, such as "DE" or "ES-MD", whose public holidays become covariates.
            cross_learning: let a table's series lend each other effects and seasons.
            totals: also forecast the total for each value of these columns, and the whole, with means that add up.
                True gives the whole alone.
            cumulative: forecast the running total from the first step on, such as the demand over a lead time.
            components: also split the mean into "level", "season" and each covariate's effect.
            nonnegative: clip at zero; None clips the series that never went below it.
            report: an HTML file to write, with the forecasts, a backtest, their drivers and the series to check.

        Returns:
            A `Forecast` for arrays. For a table, one row for each series, target and step: id, time, "target",
            "mean" and a column for each quantile and component.
        """
        request = self._request(horizon, quantiles, nonnegative, cross_learning)
        named = {"future": future, "past_covariates": past_covariates, "holidays": holidays, "totals": totals}
        job = self._job(Inputs.read(data, request.horizon, options, **named), request, cumulative)
        check_report(report)
        outlook = job.run(components=components or report is not None)
        if report is not None:
            write_report(report, job, outlook=outlook)
            outlook = outlook if components else replace(outlook, components={})
        if plot is not None:
            _plots().plot_forecast(plot, outlook)
        return results.forecast_result(outlook)

    def sample(
        self,
        data: Any,
        horizon: int | None = None,
        *,
        paths: int = 100,
        seed: int = 0,
        future: Any = None,
        past_covariates: Names | None = None,
        holidays: str | None = None,
        cross_learning: bool = True,
        nonnegative: bool | None = None,
        plot: "Canvas | None" = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """Draw possible futures. Each step keeps the quantiles of `forecast`, whose other arguments these are.

        Args:
            paths: futures for each series and channel. Those of different series are independent.
            seed: the same one gives the same paths.

        Returns:
            `([series,] paths, horizon[, channels])` for arrays. For a table, one row for each series, target, path
            and step: id, time, "target", "path" and "value".
        """
        from symtime_hf.inference.sample import draw_paths, paths_result

        request = self._request(horizon, QUANTILES, nonnegative, cross_learning)
        named = {"future": future, "past_covariates": past_covariates, "holidays": holidays}
        inputs = Inputs.read(data, request.horizon, options, **named)
        drawn = draw_paths(self._job(inputs, request), paths, seed)
        if plot is not None:
            _plots().plot_paths(plot, inputs.panel, drawn)
        return paths_result(inputs.panel, drawn)

    @also_on_spark
    def backtest(
        self,
        data: Any,
        horizon: int | None = None,
        *,
        windows: int = 5,
        stride: int | None = None,
        season: int | None = None,
        quantiles: Sequence[float] = QUANTILES,
        covariates: Names | None = None,
        past_covariates: Names | None = None,
        holidays: str | None = None,
        cross_learning: bool = True,
        totals: Any = None,
        cumulative: bool = False,
        nonnegative: bool | None = None,
        details: bool = False,
        plot: "Canvas | None" = None,
        report: str | os.PathLike[str] | None = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """Forecast the end of each series from earlier origins, as `forecast` would, and compare with what happened.

        Args:
            windows: origins in each series; a short series gets as many as fit.
            stride: steps between origins; the horizon if left out.
            season: steps in seasonal naive's season; a day, week or year if left out, and 1 without dates.
            covariates: columns to treat as known ahead, as `future` does in `forecast`.
            details: return every forecast step instead of the scores.

        Returns:
            A table with a row for each series and target, then one "overall": the median's MAE and MASE beside
            seasonal naive's, their ratio, the share of values between the outermost quantiles, the mean's bias and
            RMSE, and the quantile loss.
        """
        request = self._request(horizon, quantiles, nonnegative, cross_learning)
        named = {"covariates": covariates, "past_covariates": past_covariates, "holidays": holidays, "totals": totals}
        job = self._job(Inputs.read(data, request.horizon, options, **named), request, cumulative)
        check_report(report)
        backtest = run_backtest(job, windows, stride, season)
        scores = backtest.scores()
        if report is not None:
            write_report(report, job, backtest=backtest)
        if plot is not None:
            _plots().plot_backtest(plot, backtest, scores)
        return like(job.inputs.panel.source, backtest.details() if details else backtest.summary(scores))

    def predict_df(self, df: Any, future_df: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Chronos-2's method of this name, with the arguments of `symtime_hf.integrations.chronos.predict_df`."""
        from symtime_hf.integrations.chronos import predict_df

        return predict_df(self, df, future_df, *args, **kwargs)

    def impute(
        self,
        data: Any,
        *,
        quantiles: Sequence[float] | None = None,
        add_rows: bool = False,
        plot: "Canvas | None" = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """`data` with its missing values filled and every observed value as given.

        Args:
            quantiles: levels from 0.01 to 0.99, for an interval around each filled value.
            add_rows: also add the rows that a table lacks; the result is then sorted by series and time.

        Returns:
            What was given, filled. With `quantiles`, arrays give an `Imputation`, and a table gains a column for each
            target and level, such as "sales_0.1".
        """
        from symtime_hf.inference.impute import impute_series

        levels = () if quantiles is None else quantile_levels(quantiles)
        panel = to_panel(data, **options)
        filled, intervals = zip(*impute_series(self._imputer, self.runner, panel, levels), strict=True)
        if plot is not None:
            _plots().plot_imputation(plot, panel, filled)
        return results.imputation_result(panel, filled, intervals, levels, add_rows)

    @also_on_spark
    def detect(
        self,
        data: Any,
        reference: Any = None,
        *,
        sensitivity: float = 1.0,
        plot: "Canvas | None" = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """Score how unusual each step is, and flag those past a threshold.

        Args:
            reference: normal behaviour to compare with, in the form of `data`: one series for all, or one for each.
            sensitivity: above 1 flags more, and below 1 less. The threshold is 1 over it.

        Returns:
            For arrays, a `Detection` with `scores`, `flags` and `channel_scores`, or a list of them. A table comes
            back with the columns "score", "flag" and "threshold", and a score for each channel if it has several.
        """
        return results.detection_result(*self._detect(data, reference, sensitivity, plot, options))

    def incidents(
        self,
        data: Any,
        reference: Any = None,
        *,
        sensitivity: float = 1.0,
        plot: "Canvas | None" = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """The flags of `detect`, whose arguments these are, gathered into incidents.

        Returns:
            A table with a row for each incident: id, the times of its "start", "end" and "peak", its highest "score",
            its "kind", and the "channels" to blame, the worst first.
        """
        from symtime_hf.inference.incidents import incident_table

        return incident_table(*self._detect(data, reference, sensitivity, plot, options))

    def monitor(self, reference: Any, *, sensitivity: float = 1.0, **options: Unpack[TableOptions]) -> "Monitor":
        """A `Monitor`, which scores the new rows of one series as they come. `reference` is its normal behaviour."""
        from symtime_hf.inference.monitor import Monitor

        panel, backbone = to_panel(reference, any_spacing=True, **options), self._detector.model
        if len(panel.series) > 1:
            raise ValueError(
                f"a monitor follows one series, and `reference` has {len(panel.series):,}; make one for each"
            )
        backbone.require_head("detection")
        markers = as_markers(options.get("na_values"))
        return Monitor(backbone.detection_head.streaming, panel.series[0], panel.channels, sensitivity, markers)

    def embed(self, data: Any, *, plot: "Canvas | None" = None, **options: Unpack[TableOptions]) -> Any:
        """A vector for each series: `(series, features)` for arrays, and a row of id and features for a table."""
        from symtime_hf.inference.embed import embed_series

        panel = to_panel(data, any_spacing=True, **options)
        sizes = panel.lengths.tolist()
        features = np.stack(
            self.runner.map(lambda batch: list(embed_series(self.model, batch)), panel.series, sizes, self.model.device)
        )
        if plot is not None:
            _plots().plot_embedding(plot, panel, features)
        return results.series_result(panel, features, {f"feature_{n}": column for n, column in enumerate(features.T)})

    def classify(
        self,
        data: Any,
        train: Any = None,
        labels: Sequence[Any] | np.ndarray | None = None,
        *,
        label_column: Any = None,
        plot: "Canvas | None" = None,
        **options: Unpack[TableOptions],
    ) -> Any:
        """The class of each series, learnt from `train`, or from a fine-tuned model's head without it.

        Args:
            train: labelled series, in the form of `data`.
            labels: one for each series of `train`, where that is not a table with a column of them.
            label_column: the column of classes; "label" or "class" if left out.

        Returns:
            An array of classes for arrays. For a table, a row for each series: id, its label if it has one,
            "predicted" and that class's "probability".
        """
        from symtime_hf.inference.classifier import SymTimeClassifier

        panel, truth = labelled_panel(data, label_column, options)
        if train is None:
            from symtime_hf.inference.classify import classify_with_head

            classes, probabilities = classify_with_head(self.model, self.runner, panel)
        else:
            cases = training_cases(panel, train, labels, label_column, options)
            with self.runner.showing_progress():
                classifier = SymTimeClassifier(self.model, axes="series,time,channels").fit(*cases)
                classes, probabilities = classifier.classes_, classifier.predict_proba(panel.series)
        predicted = np.asarray(classes)[probabilities.argmax(axis=1)]
        if plot is not None:
            _plots().plot_classes(plot, predicted, truth)
        columns = {"label": truth, "predicted": predicted, "probability": probabilities.max(axis=1)}
        return results.series_result(panel, predicted, {k: v for k, v in columns.items() if v is not None})

    def match(self, x: Any, y: Any, formulas: Iterable[Any]) -> np.ndarray:
        """How well each formula explains `y` from `x`, as the two encoders judge it. Nothing is fitted.

        Args:
            x: `(time,)`, or `(time, inputs)` with a column for each of x_1, x_2, ...
            y: `(time,)`.
            formulas: text such as `"2*sin(x_1) + 1"`, `Formula`s or sympy expressions.

        Returns:
            `(formulas,)` scores from -1 to 1, in the order given; the highest is the best. A formula that is
            undefined on a twentieth of `x` or more scores minus infinity.
        """
        return self._matcher(x, y, formulas)

    @cached_property
    def _forecaster(self) -> "SymTimeForForecasting":
        return symtime_hf.SymTimeForForecasting.from_model(self.model)

    @cached_property
    def _imputer(self) -> "SymTimeForImputation":
        return symtime_hf.SymTimeForImputation.from_model(self.model)

    @cached_property
    def _detector(self) -> "SymTimeForAnomalyDetection":
        from symtime_hf.hub.conversion import convert

        model = symtime_hf.SymTimeForAnomalyDetection.from_model(self.model)
        return model if model.config.refine else convert(model, dtype=model.dtype, refine=True)

    @cached_property
    def _matcher(self) -> "Matcher":
        from symtime_hf.inference.match import Matcher

        return Matcher(self.model, **self._hub_kwargs)

    def finetune(
        self,
        data: Any,
        horizon: int | None = None,
        *,
        task: str | None = None,
        labels: Any = None,
        label_column: Any = None,
        minutes: float = 5.0,
        **options: Any,
    ) -> Self:
        """A new pipeline whose model is tuned on `data`, or has the same weights if tuning did not help.

        Part of `data` is held out, and the error on it before and after goes to standard error.

        Args:
            horizon: steps to forecast; it becomes the new pipeline's default.
            task: "forecast", "classify", "impute" or "detect". If left out, "classify" with labels, else "forecast".
            labels: for arrays, each series' class, or for "detect" 1 at each known anomaly and 0 at normal steps.
            label_column: for a table, the column that holds them.
            minutes: the time budget.
            options: `TableOptions`, and the `Plan` and `MODEL_SETTINGS` of `symtime_hf.training.finetuning.finetune`.
        """
        from symtime_hf.hub.conversion import convert
        from symtime_hf.training.finetuning.finetune import finetune

        task = task or ("forecast" if labels is None and label_column is None else "classify")
        given = {"horizon": horizon, "labels": labels, "label_column": label_column, "minutes": minutes}
        tuned = finetune(self.model, data, task, progress=self.runner.progress, **given, **options)
        return type(self)(convert(tuned, dtype=self.model.dtype), **vars(self.runner))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the model, in float32, and its card."""
        from symtime_hf.hub.conversion import convert
        from symtime_hf.hub.saving import save_with_card

        save_with_card(convert(self.model), folder)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload what `save_pretrained` writes. `options`, such as `private` and `token`, are those of transformers."""
        from symtime_hf.hub.conversion import convert

        return convert(self.model).push_to_hub(repo_id, **options)

    def _detect(
        self, data: Any, reference: Any, sensitivity: float, plot: "Canvas | None", options: TableOptions
    ) -> tuple[Panel, list[Detection]]:
        threshold, (panel, references) = threshold_for(sensitivity), with_references(data, reference, options)
        pairs = list(zip(panel.series, references, strict=True))
        detections = detect_series(self._detector, self.runner, pairs, threshold)
        if plot is not None:
            _plots().plot_detection(plot, panel, detections)
        return panel, detections

    def _request(
        self, horizon: int | None, quantiles: Sequence[float], nonnegative: bool | None, cross_learning: bool
    ) -> Request:
        horizon = self.model.config.prediction_length if horizon is None else horizon
        return replace(Request.checked(horizon, quantiles, nonnegative), cross_learning=cross_learning)

    def _job(self, inputs: Inputs, request: Request, cumulative: bool = False) -> Job:
        return Job(self._forecaster, self.runner, inputs, request, cumulative)


def _plots() -> ModuleType:
    from symtime_hf.inference import plots  # matplotlib takes half a second to import

    return plots
