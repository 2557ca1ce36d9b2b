# An entry of the journal is JSON: [id, x, y, task, the names of x's times]. If JSON would change a
# value, it is instead a string, with the checkpoint's own code of those four in Base64.

import base64
import datetime

from orjson import JSONEncodeError, dumps

from driftcl.state._row_values import decode_values, encode_values


cpdef bytes encode_entry(row_id, dict x, y, task):
    cdef list times = [], others = [row_id, y, task]
    for name, value in x.items():
        if type(value) is float:
            if not isfinite(<double>value):
                others.append(value)
        elif type(value) is datetime.datetime and _has_plain_zone(value.tzinfo):
            times.append(name)
        elif type(value) is not str:
            others.append(value)
    if _is_json(others, 0):
        try:
            return dumps((row_id, x, y, task, times))
        except JSONEncodeError:
            pass
    return b'"' + base64.b64encode(encode_values([row_id, x, y, task])) + b'"'


cdef inline bint _has_plain_zone(zone):
    is_fixed = type(zone) is datetime.timezone
    return zone is None or (is_fixed and zone.utcoffset(None).seconds % 60 == 0)


def decode_entry(entry):
    """(id, x, y, task), from an entry that has been parsed."""
    if type(entry) is str:
        return tuple(decode_values(base64.b64decode(entry)))
    row_id, x, y, task, times = entry
    for name in times:
        x[name] = datetime.datetime.fromisoformat(x[name])
    return row_id, x, y, task
