"""The retraining gate with no test table: spoilt feeds, and honest growth from 400 to 1,000 rows.

Each draw shuffles the real eel surveys. The holder is fitted to the first 400, with the defaults.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from elver.client import to_columns
from elver.engine.assess.matching import Contender
from elver.engine.assess.promotion import judge
from elver.engine.errors import NoSkillError
from elver.engine.fit import train
from elver.engine.settings import Settings
from elver.engine.training.retraining import retraining_settings

from .harness import Row, shared, sized

DRAWS, TRUSTED = sized(20, 1), 400
SETTINGS = Settings(response="Angaus", **sized({}, {"learning_rate": 0.05}))
HONEST = "honest growth"


def feeds(surveys: pd.DataFrame, random: np.random.Generator) -> dict[str, pd.DataFrame]:
    old, new = surveys[:TRUSTED], surveys[TRUSTED:]

    def fahrenheit(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(SegSumT=rows.SegSumT * 1.8 + 32)

    shuffled = new.assign(Angaus=random.permutation(new.Angaus))
    return {
        HONEST: surveys,
        "the file appended twice": pd.concat([surveys, surveys]),
        "cut short to 60 new rows": new[:60],
        "labels flipped": surveys.assign(Angaus=1 - surveys.Angaus),
        "the new rows' labels shuffled": pd.concat([old, shuffled]),
        "temperature in Fahrenheit": fahrenheit(surveys),
        "the new rows' temperature in Fahrenheit": pd.concat([old, fahrenheit(new)]),
    }


def run() -> Iterator[Row]:
    eel, promoted = pd.read_csv(shared() / "data/anguilla/train.csv"), Counter[str]()
    for draw in range(DRAWS):
        surveys = eel.sample(frac=1, random_state=draw)
        trusted = to_columns(surveys[:TRUSTED])
        holder = Contender(train(trusted, SETTINGS), trusted)
        for name, feed in feeds(surveys, np.random.default_rng(draw)).items():
            table = to_columns(feed)
            try:
                new = Contender(train(table, retraining_settings(holder.model.summary)), table)
                promoted[name] += judge(new, holder, None, None).promoted
            except NoSkillError:
                promoted[name] += 0
    for name, count in promoted.items():
        target, met = ("at least 16", count >= 16) if name == HONEST else ("none", not count)
        yield Row(f"Promoted: {name}", f"{count} of {DRAWS}", target=target, met=met)
