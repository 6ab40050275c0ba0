"""A program that copies OpenStreetMap data, in the format that its argument names, from its input to its output as OPL.

It has a process to itself because osmium's writer aborts the process after any failure, such as a full disk.
"""

import os
import sys

import osmium

if __name__ == "__main__":
    writer = osmium.SimpleWriter(osmium.io.File("-", "opl,add_metadata=version,locations_on_ways=true"))
    try:
        osmium.apply(osmium.io.File("-", sys.argv[1]), writer)
        writer.close()
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
