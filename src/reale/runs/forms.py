"""Statements whose set of qualifiers is new to a run. Their roles are not new, so nothing has to be learned."""

from collections.abc import Iterable
from dataclasses import replace

from reale.data.facts import Vocabulary
from reale.data.schema import Role, Schema, form_label
from reale.runs.run import Run


def with_forms(run: Run, forms: Iterable[tuple[str, tuple[Role, ...]]]) -> Run:
    """The run, able to answer for these relations with these roles too, as far as it knows their names."""
    entities, schema = run.dataset.vocabulary.entities, run.dataset.vocabulary.schema
    if not (schema.has_qualifiers and run.predictor.rule_set):
        return run
    names, known = schema.relation_names, {role for roles in schema.roles for role in roles}
    wanted = {form_label(name, roles): roles for name, roles in forms if name in names and known.issuperset(roles)}
    if not (new := sorted(wanted.keys() - schema.relations)):
        return run
    vocabulary = Vocabulary(entities, schema + Schema(new, [wanted[label] for label in new]))
    predictor = run.predictor.extended(run.learned.widened(vocabulary.schema.width), vocabulary)
    return replace(run, predictor=predictor, dataset=replace(run.dataset, vocabulary=vocabulary))
