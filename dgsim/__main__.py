"""Makes `python -m dgsim` the same as `dgsim`."""

from dgsim.cli import main

if __name__ == "__main__":
    main()
