"""What serving does with each row. In Python, `driftcl run` takes up to half as long again."""

include "serving/record_loop.pxi"  # the path of a record: parse it, serve it, count it, and write
include "serving/parser.pxi"  # a record, as (x, y, task)
include "serving/join.pxi"  # a label, to the row that was predicted under its id
include "serving/label_detector.pxi"  # a label with an unknown id, or a whole row?
include "serving/waiting.pxi"  # the rows that wait for a label
include "serving/unlabelled.pxi"  # rows with no id, which may come again with a label
include "serving/packing.pxi"  # a waiting row, as bytes
include "serving/entries.pxi"  # a line, as the journal holds it
include "serving/delay.pxi"  # how late labels come
include "serving/handler.pxi"  # ask and teach the model, and word its answer
include "serving/scorecard.pxi"  # the running loss
