"""From other formats to msgpack in kernels, with no Python object for any value.

A kernel takes only plain records, and gives an empty row for one that it declines. That is left to the format's
library, which defines the format and words its errors.
"""
