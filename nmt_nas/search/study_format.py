"""The layout of study.db, and its migrations."""

from nmt_nas.formats import Content, Format
from nmt_nas.scores import Metric

STUDY_FILE = "study.db"

# settings: each as JSON, with the time and the patience used. Since version 2, also the metric's
#   direction and the names that the user set. Since version 3, also machine speeds, the settings
#   that a rule worked out, and who ran in each stage of a race.
# runs: each child and baseline, as a `Run`.
# scores: a run's dev scores, at each hurdle and at the end.
# attention: a child's attention on one dev example, as JSON.
# proposals: the string as proposed, the strategy's notes, its run, and whether it has been told.
# strategy: its state, as JSON and NumPy arrays, saved in the transaction that tells a proposal.
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, cache_key TEXT NOT NULL UNIQUE, architecture TEXT NOT NULL,
    candidate TEXT NOT NULL, is_baseline INTEGER NOT NULL, seed INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', steps INTEGER, score REAL, reward REAL,
    parameters INTEGER, seconds REAL, finished TEXT, cause TEXT, step_seconds REAL, minute REAL
);
CREATE TABLE scores (
    run INTEGER NOT NULL REFERENCES runs, steps INTEGER NOT NULL, metric TEXT NOT NULL,
    value REAL NOT NULL, PRIMARY KEY (run, steps, metric)
);
CREATE TABLE attention (run INTEGER PRIMARY KEY REFERENCES runs, map TEXT NOT NULL);
CREATE TABLE proposals (
    id INTEGER PRIMARY KEY, architecture TEXT NOT NULL, notes TEXT NOT NULL,
    run INTEGER NOT NULL REFERENCES runs, told INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX proposals_by_run ON proposals (run, told);
CREATE TABLE strategy (name TEXT PRIMARY KEY, value BLOB NOT NULL);
"""
# heats: a race's runs after its first round, with their scores as JSON.
# footprints: each run's parameters and predicted latency at the final budget.
# samples: a run's translations of a few dev sentences, as JSON.
SCHEMA_SINCE_VERSION_3 = """
CREATE TABLE IF NOT EXISTS heats (
    run INTEGER NOT NULL REFERENCES runs, round INTEGER NOT NULL, seed INTEGER NOT NULL,
    steps INTEGER NOT NULL, seconds REAL NOT NULL, scores TEXT NOT NULL,
    PRIMARY KEY (run, round, seed)
);
CREATE TABLE IF NOT EXISTS footprints (
    run INTEGER PRIMARY KEY REFERENCES runs, parameters INTEGER NOT NULL,
    latency_ms REAL NOT NULL, description TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS samples (run INTEGER PRIMARY KEY REFERENCES runs, rows TEXT NOT NULL);
"""


def metric_settings(metric: Metric) -> Content:
    """Gives what a study saves of its metric, so that `report` needs no task."""
    return {
        "lower_is_better": metric.lower_is_better,
        "can_be_negative": bool(metric.can_be_negative),
    }


def saved_metric(settings: Content) -> Metric:
    name = settings["reward_metric"]
    return Metric(name, settings["lower_is_better"], settings["can_be_negative"] or None)


def _to_version_2(settings: Content) -> Content:
    """In version 1 a metric's name gave its direction, and `named_settings` was not kept."""
    if not settings:  # The study was killed before it saved any.
        return settings
    metric = Metric.of(settings["reward_metric"])
    return {"binary": "nmt-nas", **settings, **metric_settings(metric), "named_settings": None}


def _to_version_3(settings: Content) -> Content:
    """Version 2 had no races. Their tables are added when a driver opens the study."""
    return settings


# The migrations take the table `settings`, as a dictionary. No other table's columns have changed.
FORMAT = Format([_to_version_2, _to_version_3])
