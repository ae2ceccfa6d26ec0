"""Lines of spec that would address a finding. Each adds a variant beside the model, which stays as it is."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import yaml

from regpipe.language.formula import parse_formula
from regpipe.language.parser import shown
from regpipe.language.syntax import Name, call, deparse, literal, quote_name
from regpipe.report.document import Code, Paragraph
from regpipe.report.narrative.phrases import joined
from regpipe.report.narrative.quantities import expression_of
from regpipe.report.narrative.structure import Structure
from regpipe.report.narrative.subject import Subject
from regpipe.spec.analysis import Estimation

Remedies = tuple[Paragraph | Code, ...]
Variants = dict[str, dict[str, Any]]
_LINE_LENGTH = 96
_MOST_DROPPED = 5
_CURVED = 1.5  # the t statistic of an added square


def as_code(fragment: dict[str, Any]) -> Code:
    """Write each model on one line, unless a line would be too long for a page."""
    compact, block = (
        yaml.safe_dump(fragment, default_flow_style=style, sort_keys=False, allow_unicode=True, width=math.inf)
        for style in (None, False)
    )
    return Code(compact if max(map(len, compact.splitlines())) <= _LINE_LENGTH else block)


def for_curvature(subject: Subject) -> Remedies:
    variants: Variants = {}
    advice = "Try a spline of a predictor, or an interaction"
    if name := most_curved(subject):
        text = subject.fit.design.variables[name].expression
        variants["square"] = _extending(subject, add=f"I({text}^2)")
        structure = Structure(subject)
        if structure.stands_alone(name) and not structure.partners(name):
            variants["spline"] = _extending(subject, drop=text, add=f"ns({text}, df = 3)")
            if _is_loggable(subject, text):
                variants["log"] = _extending(subject, drop=text, add=f"log({text})")
        advice = f"Try {joined([f'a {way}' for way in variants], last='or')} of {subject.labels.variable(name)}"
    if _has_loggable_outcome(subject):
        variants["log_outcome"] = _with_log_outcome(subject)
        advice += ", or the log of the outcome"
    return _offer(subject, "curvature", advice, variants)


def most_curved(subject: Subject) -> str | None:
    """Return the predictor whose square would add most, if that is more than chance would."""
    curvature = subject.fit.curvature
    name = max(curvature, key=curvature.__getitem__, default=None)
    return name if name and curvature[name] > _CURVED else None


def for_funnel(subject: Subject) -> Remedies:
    variants = {"robust": _extending(subject, vcov="HC3")}
    advice, more = "Use robust standard errors", {}
    if _has_loggable_outcome(subject):
        variants["log_scale"] = _with_log_outcome(subject)
        advice += ", take the log of the outcome, or let Box-Cox choose its power"
        name = _unused(f"{subject.model.set}_power", subject.context.analysis.comparisons)
        more = {"comparisons": {name: {"box_cox": subject.model.id}}}
    closing = Paragraph(
        "If the rows are averages of groups, weighting them by the groups' sizes evens the spread. "
        "A funnel can also mean that a variable is missing from the model."
    )
    return (*_offer(subject, "spread", advice, variants, more), closing)


def for_collinearity(subject: Subject, term: str) -> Remedies:
    variables = subject.fit.design.variables
    text = ":".join(variables[part.variable].expression for part in subject.terms[term][0].parts)
    advice = f"If they are only controls, leave them. Otherwise combine them, or drop {subject.term_label(term)}"
    return _offer(subject, "collinearity", advice, {"leaner": _extending(subject, drop=text)})


def for_influence(subject: Subject) -> Remedies:
    found, key = subject.fit.diagnostics, subject.dataset.id
    advice = "Check these rows for errors. If they are right, keep them, and report the model without them too"
    if not found["influential"]:
        return ()
    if key is None or key not in subject.dataset.columns:
        return (Paragraph(f"{advice}. Give the dataset an id to get their names, and a subset without them."),)
    if not subject.fit.without_influential:
        return _offer(subject, "influence", advice, {})
    rows = [each["row"] for each in found["influential"]]
    if len(rows) < found["n_influential"] or subject.family != "gaussian":
        rows = rows[:_MOST_DROPPED]
    kind = subject.dataset.columns[key].kind
    column = f"as.character({quote_name(key)})" if kind == "date" else quote_name(key)
    ids = ", ".join(row if kind == "number" else deparse(literal(row)) for row in dict.fromkeys(rows))
    return _offer(subject, "influence", advice, {"trimmed": _extending(subject, subset=f"!({column} %in% c({ids}))")})


def for_overdispersion(subject: Subject) -> Remedies:
    variants = {"robust": _extending(subject, vcov="HC1")}
    if subject.fit.absorbed:
        return _offer(subject, "dispersion", "Use robust standard errors", variants)
    variants["overdispersed"] = _extending(subject, family="negative_binomial")
    return _offer(subject, "dispersion", "Use robust standard errors, or a negative binomial model", variants)


def _offer(
    subject: Subject, problem: str, advice: str, variants: Variants, more: dict[str, Any] | None = None
) -> Remedies:
    if not variants:
        return (Paragraph(f"{advice}."),)
    analysis, model = subject.context.analysis, subject.model
    stem = model.name if model.name[0].isalpha() else f"{model.set}_{model.name}"
    taken = {*analysis.model_sets, *(each.name for each in analysis.models.values())}
    models = {_unused(f"{stem}_{suffix}", taken): options for suffix, options in variants.items()}
    fragment = {"model_sets": {_unused(f"{model.set}_{problem}", taken): {"models": models}}} | (more or {})
    return Paragraph(f"{advice}. For {model.id}, add to the spec:"), as_code(fragment)


def _unused(name: str, taken: Collection[str]) -> str:
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)


def _extending(subject: Subject, **changes: str) -> dict[str, Any]:
    return {"extends": subject.model.id, **changes}


def _is_loggable(subject: Subject, text: str) -> bool:
    """Only a plain column qualifies, so that nobody is told to take the log of a log."""
    return isinstance(expression_of(subject, text), Name) and shown(text) in subject.fit.positive


def _has_loggable_outcome(subject: Subject) -> bool:
    return _is_loggable(subject, subject.response) and not subject.fit.design.offsets


def _with_log_outcome(subject: Subject) -> dict[str, Any]:
    """A new outcome needs a new formula, so the model's options are written out again."""
    estimation = subject.model.estimation
    formula = parse_formula(estimation.formula)
    options = {
        "formula": str(replace(formula, response=call("log", formula.response))),
        "data": subject.model.data if len(subject.context.analysis.datasets) > 1 else None,
        "subset": estimation.subset,
        "weights": _weights(estimation),
        "vcov": _vcov(estimation),
    }
    return {key: value for key, value in options.items() if value}


def _weights(estimation: Estimation) -> str | dict[str, str] | None:
    """Survey models have no residual tests, so no remedy is written for one."""
    weights = estimation.weights
    if weights is None:
        return None
    return weights.expression if weights.kind == "analytic" else {weights.kind: weights.expression}


def _vcov(estimation: Estimation) -> str | dict[str, Any] | None:
    vcov = estimation.vcov
    if vcov.kind == "cluster":
        return {"cluster": list(vcov.cluster)} | ({"adjust": "each"} if vcov.adjust == "each" else {})
    if vcov.kind == "newey_west":
        return {"newey_west": vcov.lag} | ({"time": vcov.time} if vcov.time else {})
    return None if vcov.kind == "classical" else vcov.kind
