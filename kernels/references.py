"""Named tuples by reference.

Numba passes a tuple as all its fields, and an array as seven numbers or more. For a thread's whole state that is
hundreds of arguments in each call, and compiling those takes longer than compiling the work.
"""

import hashlib
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

_MOST_COPIED = 3  # Fields. A smaller tuple within a reference is still read whole, so it can be unpacked.


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}{hashlib.sha256(target.name.encode()).hexdigest()[:12]}")

    @property
    def key(self) -> Any:
        return self.target


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, cgutils.voidptr_t)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        field = reference.target[reference.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.NamedTuple) and len(field) > _MOST_COPIED else field


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    whole = builder.bitcast(address, context.get_value_type(reference.target).as_pointer())
    field = cgutils.gep_inbounds(builder, whole, 0, reference.target.fields.index(name))
    if isinstance(_Fields(context.typing_context).generic_resolve(reference, name), _Reference):
        return builder.bitcast(field, cgutils.voidptr_t)
    return builder.load(field)


@intrinsic  # type: ignore[untyped-decorator]
def reference(_: Any, named_tuple: Any) -> Any:
    """It reads like the tuple, by its fields' names, until the function that made it returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return _Reference(named_tuple)(named_tuple), generate
