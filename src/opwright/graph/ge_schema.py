"""The part of GE's protobuf schema that running a graph needs. Text dumps name their fields, so any numbers will do."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_DTYPES = """UNDEFINED FLOAT FLOAT16 INT8 UINT8 INT16 UINT16 INT32 INT64 UINT32 UINT64 BOOL DOUBLE STRING DUAL_SUB_INT8
DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE STRING_REF DUAL VARIANT BF16 INT4 UINT1
INT2 UINT2 COMPLEX32 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E8M0 FLOAT6_E3M2 FLOAT6_E2M3 FLOAT4_E2M1 FLOAT4_E1M2
HIFLOAT4"""

# The type of each field. One in a list is repeated.
_MESSAGES: dict[str, dict[str, str | list[str]]] = {
    "Model": {"graph": ["Graph"]},
    "Graph": {"output": ["string"], "op": ["Op"]},
    "Op": {"name": "string", "type": "string", "input": ["string"], "attr": ["Entry"], "output_desc": ["Description"]},
    "Entry": {"key": "string", "value": "Attribute"},
    "Attribute": {"s": "bytes", "i": "int64", "f": "float", "b": "bool", "dt": "int64", "list": "List", "t": "Tensor"},
    "List": {"s": ["bytes"], "i": ["int64"], "f": ["float"], "b": ["bool"]},
    "Tensor": {"desc": "Description", "data": "bytes"},
    "Description": {"dtype": "DataType", "shape": "Shape"},
    "Shape": {"dim": ["int64"]},
}


def _model_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="ge.proto", package="ge")
    enum = file.enum_type.add(name="DataType")
    for number, name in enumerate(_DTYPES.split()):
        enum.value.add(name=f"DT_{name}", number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field, declared) in enumerate(fields.items(), 1):
            kind = declared if isinstance(declared, str) else declared[0]
            label = kinds.LABEL_OPTIONAL if isinstance(declared, str) else kinds.LABEL_REPEATED
            added = message.field.add(name=field, number=number, label=label)
            if kind.islower():
                added.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
            else:
                added.type = kinds.TYPE_MESSAGE if kind in _MESSAGES else kinds.TYPE_ENUM
                added.type_name = f".ge.{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ge.Model"))


ModelDef = _model_class()


def dtype_name(description: Any) -> str:
    return f"DT_{_DTYPES.split()[description.dtype]}"
