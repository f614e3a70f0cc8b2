"""Sign-offs in the model: a property set on an asset, or on an annotation at a stretch or a finding."""

from collections.abc import Sequence

from exporters.ifc.epochs import add_annotation
from exporters.ifc.model import Entity, Model
from exporters.ifc.properties import Value, Values, add_pset, label
from ontology.signoffs import Signoff


def add_signoffs(model: Model, signoffs: Sequence[Signoff], by_id: dict[str, Entity]) -> None:
    for each in (each for each in signoffs if each.asset in by_id):
        values: Values = {
            "Status": label(each.status),
            "By": label(each.by),
            "Date": Value("IfcDate", each.date.isoformat()),
        }
        values |= {"Remark": Value("IfcText", each.remark)} if each.remark else {}
        values |= {"Epoch": Value("IfcInteger", each.epoch), "Subject": Value("IfcText", each.subject)}
        product = by_id[each.asset]
        if each.kind != "asset":
            product = add_annotation(model, each.id, f"Sign-off of a {each.kind}", "Sign-off", each.position, product)
            model.contents[model.railway].append(product)
        add_pset(model, product, "Railtwin_Signoff", values)
