# An entry of the journal is JSON: [id, x, y, task, names of x's times…]. If JSON would change a
# value, it is instead a string, with the checkpoint's own code of those four in Base64.
# Writing numbers is slow, so x may be the input's own text, with a list of the names to take out.

import base64
import datetime

from orjson import Fragment, JSONEncodeError, dumps

from driftcl.state._row_values import decode_values, encode_values

cdef type datetime_type = datetime.datetime


def encode_entries(list entries):
    """A JSON array of lines, and of events, each a dict.

    A line is (id, x, y, task), and perhaps the JSON that x came from and its other names.
    """
    try:
        return dumps([entry if type(entry) is dict else _as_json(entry) for entry in entries])
    except JSONEncodeError:  # a long integer, a key that is no string, a lone surrogate
        return dumps([entry if type(entry) is dict else _as_text(entry) for entry in entries])


cdef _as_json(tuple line):
    cdef tuple times = ()
    if not (_is_json_value(line[0]) and _is_json_value(line[2]) and _is_json_value(line[3])):
        return _as_text(line)
    if len(line) > 4:
        return line[0], Fragment(line[4]), line[2], line[3], line[5]
    for name, value in (<dict?>line[1]).items():
        if type(value) is datetime_type and _has_plain_zone(value.tzinfo):
            times += (name,)
        elif not _is_json_value(value):
            return _as_text(line)
    return line + times if times else line


cdef inline bint _is_json_value(value):
    if type(value) is float:
        return isfinite(<double>value)
    return value is None or type(value) is str or _is_json([value], 0)


cdef str _as_text(tuple line):
    return base64.b64encode(encode_values(list(line[:4]))).decode()


cdef inline bint _has_plain_zone(zone):
    is_fixed = type(zone) is datetime.timezone
    return zone is None or (is_fixed and zone.utcoffset(None).seconds % 60 == 0)


def decode_entry(entry):
    """(id, x, y, task), from an entry that has been parsed."""
    if type(entry) is str:
        return tuple(decode_values(base64.b64decode(entry)))
    row_id, x, y, task, *names = entry
    if names and type(names[0]) is list:
        for name in names.pop():
            del x[name]
    for name in names:
        x[name] = datetime.datetime.fromisoformat(x[name])
    return row_id, x, y, task
