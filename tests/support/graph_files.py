"""Writes graphs for the tests. The GE dumps follow what GE's own writers put in them."""

import numpy as np
import onnx

_GE_DTYPES = {"float32": "DT_FLOAT", "float16": "DT_FLOAT16", "bfloat16": "DT_BF16", "int32": "DT_INT32"}


def onnx_text(signature, nodes, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> main {signature} {{ {nodes} }}')


def saved(model, folder):
    onnx.save(model, path := folder / "model.onnx")
    return path


def op(name, kind, *edges, dtype="float32", shape=(), **attributes):
    return name, kind, edges, _GE_DTYPES.get(dtype, dtype), shape, attributes


def _bytes(data):
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def ge_onnx(ops, level=1, outputs=()):
    def attribute(name, value):
        if isinstance(value, np.ndarray):
            spread = [attribute(f"{name}_desc_dtype", _GE_DTYPES[value.dtype.name])]
            spread += [attribute(f"{name}_desc_shape", list(value.shape))] * bool(value.ndim)
            return "".join(spread + [attribute(f"{name}_data", value.tobytes())] * (level == 1))
        if isinstance(value, list):
            fields, kind = [f"ints: {item}" for item in value], "INTS"
        elif isinstance(value, str | bytes):
            fields, kind = [f"s: {_bytes(value)}" if isinstance(value, bytes) else f's: "{value}"'], "STRING"
        elif isinstance(value, float):
            fields, kind = [f"f: {value}"] * bool(value), "FLOAT"
        else:
            fields, kind = [f"i: {int(value)}"] * bool(value), "INT"
        return "".join(
            ["    attribute {\n", *(f"      {f}\n" for f in [f'name: "{name}"', *fields, f"type: {kind}"]), "    }\n"]
        )

    text = 'ir_version: 6\nproducer_name: "GE"\ngraph {\n'
    for number, (name, kind, edges, dtype, shape, attributes) in enumerate(ops):
        text += "  node {\n" + "".join(f'    input: "{edge}"\n' for edge in edges)
        text += f'    output: "{name}:0"\n    name: "{name}"\n    op_type: "ge:{kind}"\n'
        kept = {key: value for key, value in attributes.items() if level == 1 or not isinstance(value, str)}
        kept |= {"id": number, "output_desc_nums": 1, "output_desc_layout:0": "ND", "output_desc_shape:0": list(shape)}
        kept["output_desc_dtype:0"] = dtype.replace("BF16", "BFLOAT16")
        text += "".join(attribute(*pair) for pair in sorted(kept.items()) if level < 3) + "  }\n"
    return text + '  name: "main"\n' + "".join(f'  output {{\n    name: "{name}"\n  }}\n' for name in outputs) + "}\n"


def ge_proto(ops, level=1, outputs=()):
    def described(dtype, shape):
        return f'dtype: {dtype} shape {{ {" ".join(f"dim: {n}" for n in shape)} }} layout: "ND" device_type: "NPU"'

    def value_of(value):
        if isinstance(value, np.ndarray):
            description = described(_GE_DTYPES[value.dtype.name], value.shape)
            return f"t {{ desc {{ {description} }} data: {_bytes(value.tobytes())} }}"
        if isinstance(value, list):
            return f"list {{ {' '.join(f'i: {item}' for item in value)} val_type: VT_LIST_INT }}"
        return {str: f's: "{value}"', bool: f"b: {str(value).lower()}", int: f"i: {value}", float: f"f: {value}"}[
            type(value)
        ]

    text = 'graph {\n  name: "main"\n' + "".join(f'  output: "{name}:0"\n' for name in outputs)
    for name, kind, edges, dtype, shape, attributes in ops:
        text += f'  op {{\n    name: "{name}"\n    type: "{kind}"\n' + "".join(f'    input: "{e}"\n' for e in edges)
        for key, value in attributes.items():
            if level == 1 or not isinstance(value, np.ndarray):
                text += f'    attr {{\n      key: "{key}"\n      value {{ {value_of(value)} }}\n    }}\n'
        text += f"    has_out_attr: true\n    output_desc {{ {described(dtype, shape)} }}\n  }}\n"
    return text + '}\nattr {\n  key: "stream_num"\n  value { i: 0 }\n}\n'
