"""A methods paragraph, written from what was really done, and the command that does it again."""

import shlex
from collections.abc import Iterator

from ..engine.settings import FIELDS, flag
from .charts import Json
from .terms import figure_text, in_words, is_binary, kind_name, with_error

_LOSSES = {
    "bernoulli": "a Bernoulli likelihood",
    "adaboost": "the exponential (AdaBoost) loss",
    "poisson": "a Poisson likelihood",
    "gaussian": "squared-error loss",
    "laplace": "absolute-error loss",
}
_COMBINED = {
    "mean": "by their mean",
    "vote": "by vote",
    "skill": "in proportion to their held-out skill",
    "stack": "by stacking their out-of-fold predictions",
}
_MOST_NAMED = 15


def methods_paragraph(summary: Json) -> str:
    """`summary` is a version's `to_json()`."""
    parts = (_data, _fitting, _validation, _results)
    return " ".join(sentence for part in parts for sentence in part(summary))


def training_command(summary: Json) -> str:
    """As it was typed or, for a version trained some other way, its equivalent."""
    if typed := summary["provenance"].get("command"):
        return str(typed)
    words = ["elver", "train", summary["name"], str(summary["provenance"].get("data", "DATA"))]
    for name, field in FIELDS.items():
        value = summary["requested"].get(name, field.default)
        if value != field.default:
            words += [flag(name)] if value is True else [flag(name), setting_text(name, value)]
    return shlex.join(words)


def setting_text(name: str, value: object) -> str:
    """As its flag takes it."""
    if isinstance(value, dict) and name == "nodata":
        return ",".join(f"{key}={marker}" for key, markers in value.items() for marker in markers)
    if isinstance(value, dict) and name == "members":
        rest = (f"{key}={setting_text(key, own)}" for key, own in value.items() if key != "kind")
        return ":".join([value.get("kind", "brt"), *rest])
    if isinstance(value, dict):
        return ",".join(f"{key}={setting_text(name, own)}" for key, own in value.items())
    if isinstance(value, list):
        return ("/" if name == "grid" else ",").join(setting_text(name, item) for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _data(summary: Json) -> Iterator[str]:
    settings, training, names = summary["settings"], summary["training"], summary["predictors"]
    found = "presences" if is_binary(summary) else "above zero"
    presences = f" ({training['presences']:,} {found})" if training["presences"] else ""
    named = f" ({in_words(names)})" if len(names) <= _MOST_NAMED else ""
    # Deep trees split on squared error, whatever the family.
    loss = f" with {_LOSSES[summary['family']]}" if summary["kind"] in ("brt", "gam") else ""
    yield (
        f"We modelled {summary['response']} at {training['sites']:,} sites{presences} from "
        f"{_count(len(names), 'predictor')}{named}, using {kind_name(summary)}{loss} "
        f"in Elver {summary['elver_version']}."
    )
    if weight := settings.get("weight"):
        yield f"Sites were weighted by {weight}."
    if settings["balance"]:
        yield "Background points were weighted to equal the presences in total."
    if offset := settings.get("offset"):
        yield f"The column {offset} entered as an offset on the link scale."
    if missing := [name for name in names if summary["missing"].get(name)]:
        which = in_words(missing) if len(missing) <= 5 else f"{len(missing)} predictors"
        yield f"Sites with missing values of {which} were kept."


def _fitting(summary: Json) -> Iterator[str]:
    settings, asked, kind = summary["settings"], summary["requested"], summary["kind"]
    if kind == "brt":
        yield f"Following Elith, Leathwick and Hastie (2008), the model had {_boosting(settings)}."
        if tried := summary.get("tuning"):
            yield f"These settings had the least held-out deviance of {len(tried)} combinations."
        if not asked.get("trees"):
            yield "The number of trees was that which minimised held-out deviance."
    elif kind == "hurdle":
        yield "Its prediction is the probability of presence times the abundance where present."
        for part in summary["members"]:
            own = part["settings"]
            fitted = f"was a boosted model of {_boosting(own)}" if own else "was a constant"
            yield f"The {part['name']} part {fitted}."
    elif kind in ("bagging", "forest"):
        tried = settings.get("split_predictors")
        sampled = f", trying {_count(tried, 'random predictor')} at each split" if tried else ""
        yield (
            f"We grew {_count(summary['trees'], 'tree')} on bootstrap samples to a minimum node "
            f"size of {settings['min_node_size']}{sampled}, and combined them "
            f"{_COMBINED[settings['combine']]}."
        )
    elif kind == "tree":
        yield f"The tree was grown to a minimum node size of {settings['min_node_size']}."
        if settings.get("prune"):
            how = "" if asked.get("prune") else ", chosen by cross-validation"
            yield f"It was pruned at a cost-complexity of {settings['prune']:.2g}{how}."
    elif members := summary.get("members"):
        kept = [f"{m['name']} with weight {m['weight']:.2f}" for m in members if not m["left_out"]]
        how = f", combined {_COMBINED[settings['combine']]}," if "combine" in settings else ""
        yield f"Its members{how} were {in_words(kept)}."
    if monotone := settings.get("monotone"):
        ways = [f"{'rise' if sign > 0 else 'fall'} with {name}" for name, sign in monotone.items()]
        yield f"The response was constrained to {in_words(ways)}."
    if simplified := summary.get("simplification"):
        removed = in_words(simplified["dropped"]) or "none"
        yield (
            "Within each fold we dropped predictors one by one, least influential first but "
            "leaving to the last those that clearly helped on inner folds. We kept the smallest "
            f"set within a standard error of the least held-out deviance, which removed {removed}."
        )


def _boosting(settings: Json) -> str:
    return (
        f"{_count(settings['trees'], 'tree')}, a tree complexity of {settings['tree_complexity']}, "
        f"a learning rate of {settings['learning_rate']:g}, a bag fraction of "
        f"{settings['bag_fraction']:g} and a minimum node size of {settings['min_node_size']}"
    )


def _validation(summary: Json) -> Iterator[str]:
    settings, cv = summary["settings"], summary["cv"]
    if not cv:
        yield "The model was not cross-validated."
        return
    how = ""
    if summary["provenance"].get("topology"):
        how = ", holding out whole sub-catchments of the river network"
    elif cv["grouped_by"]:
        how = f", keeping sites that share a value of {cv['grouped_by']} in one fold"
    yield f"We used {len(cv['folds'])}-fold cross-validation{how} (seed {settings['seed']})."
    auc = "" if cv["auc"] is None else f", and AUC was {with_error(cv, 'auc')}"
    yield (
        f"Held-out deviance was {with_error(cv, 'deviance')} (mean ± standard error over folds) "
        f"against a null deviance of {figure_text(float(summary['training']['null_deviance']))}, "
        f"with {cv['deviance_explained']:.1%} explained{auc}."
    )


def _results(summary: Json) -> Iterator[str]:
    settings = summary["settings"]
    if thresholds := summary["thresholds"]:
        source = "out-of-fold predictions" if summary["cv"] else "fitted values"
        best = thresholds["max_tss"]
        yield f"On {source}, the true skill statistic peaked at a threshold of {best:.3g}."
    if settings["bootstrap"]:
        group = settings.get("group") or settings.get("id")
        units = f"whole {group} groups" if group else "sites"
        yield (
            f"Intervals hold the central {settings['interval']:g}% of {settings['bootstrap']} "
            f"refits to bootstrap samples of {units}."
        )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
