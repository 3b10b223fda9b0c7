"""Sizes past which a request is refused. Each is above what surveys really need."""

MAX_TRAINING_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_TEXT_COLUMNS = 5_000  # in a text file or a sheet, whether or not they are used
MAX_LEVELS = 1_024
MAX_TREES = 100_000
MAX_TREE_COMPLEXITY = 127  # three children a split, and a leaf's id is one byte
MAX_FOLDS = 100
MAX_BOOTSTRAP = 1_000
MAX_MEMBERS = 50
MAX_MODEL_NODES = 20_000_000  # 480 MB, under the 1 GB that databases take in one value
NODE_BYTES = 24
