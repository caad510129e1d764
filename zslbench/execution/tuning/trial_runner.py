"""Executing a study's trials. Finished ones are kept, and a failure does not stop the others."""

import traceback
from statistics import fmean

from zslbench.errors import format_user_error
from zslbench.evaluation.record import EvaluationRecord
from zslbench.evaluation.selection import select_without_test_data
from zslbench.execution.outcome import Outcome
from zslbench.execution.phases import Phase, build_phases
from zslbench.execution.single_run import train_and_evaluate
from zslbench.execution.tuning.journal import Journal
from zslbench.execution.tuning.plan import StudyPlan
from zslbench.execution.tuning.result import Point, Trial, format_point
from zslbench.features.cache import FeatureCache
from zslbench.planning.plan import Run
from zslbench.runtime.log import logger
from zslbench.storage.key_sets import KeySet
from zslbench.storage.workspace import Workspace


class TrialRunner:
    def __init__(self, plan: StudyPlan, workspace: Workspace, attempted_keys: KeySet) -> None:
        """Prepare to execute trials of `plan`. `attempted_keys` is as for `Runner`."""
        self._plan = plan
        self._workspace = workspace
        self._attempted_keys = attempted_keys
        self._journal = Journal(plan, workspace)
        compute, image_size = plan.run_plan.compute, plan.run_plan.image_size
        self._feature_cache = FeatureCache(workspace, compute, image_size)
        self._trial_numbers = {trial_id: number for number, trial_id in enumerate(plan.points, 1)}
        self._outcome = Outcome()

    def execute_trials(self, trial_ids: list[str]) -> Outcome:
        """Execute the trials. Those that another process has locked are waited for at the end."""
        if trial_ids:  # An error in the inputs would fail every trial, so it is raised instead.
            self.extract_features(trial_ids[0])
        locked_ids = [
            trial_id for trial_id in trial_ids if not self._attempt_trial(trial_id, wait=False)
        ]
        for trial_id in locked_ids:
            self._attempt_trial(trial_id, wait=True)
        return self._outcome

    def extract_features(self, trial_id: str) -> None:
        """Load the features of every fold, which then stay loaded for all trials."""
        for fold_index in range(self._plan.builder.fold_count):
            self._build_phase(self._plan.builder.build_run(self._plan.points[trial_id], fold_index))

    def _attempt_trial(self, trial_id: str, wait: bool) -> bool:
        """Return False if another process holds the trial's lock."""
        if trial_id in self._attempted_keys:
            return True
        with self._workspace.try_lock(trial_id, wait) as is_acquired:
            if is_acquired and trial_id not in self._attempted_keys:
                self._attempted_keys.add(trial_id)
                if not self._journal.is_done(trial_id):
                    self._execute_trial(trial_id)
        return is_acquired

    def _execute_trial(self, trial_id: str) -> None:
        point = self._plan.points[trial_id]
        attempt_id = self._journal.start_attempt(trial_id)
        try:
            trial = self._score_point(point)
        except Exception as error:
            log_path = self._journal.save_failure_log(trial_id, traceback.format_exc())
            message = format_user_error(error) or f"{type(error).__name__}: {error} ({log_path})"
            trial = Trial(point, "failed", error=message)
            self._outcome.failed.append(trial_id)
        else:
            self._outcome.finished.append(trial_id)
        self._journal.finish_attempt(attempt_id, trial)
        summary = f"validation H {trial.h:.1f}" if trial.state == "done" else "failed"
        prefix = f"[{self._trial_numbers[trial_id]}/{len(self._trial_numbers)}]"
        logger.info(f"{prefix} {format_point(point)}: {summary}")

    def _score_point(self, point: Point) -> Trial:
        builder, seeds = self._plan.builder, range(self._plan.seed_count)
        fold_h, fold_zsl = [], []
        for fold_index in range(builder.fold_count):
            scores = [self._score_run(builder.build_run(point, fold_index, seed)) for seed in seeds]
            fold_h.append(fmean(metrics["h"] for metrics in scores))
            fold_zsl.append(fmean(metrics["zsl"] for metrics in scores))
        return Trial(point, "done", fold_h, fold_zsl)

    def _score_run(self, run: Run) -> dict[str, float]:
        """Return the validation metrics at the checkpoint and margin that the rule selects."""
        record = EvaluationRecord.from_arrays(train_and_evaluate(run, self._build_phase(run)))
        choices = select_without_test_data(record.steps, record, run.default_margin)
        return record.compute_metrics(*choices[self._plan.selection_rule])

    def _build_phase(self, run: Run) -> Phase:
        return build_phases(run, self._feature_cache, only="validation")["validation"]
