"""Run Metriscope from a checkout: `python run_all.py --help`."""

from pipeline.command import main

if __name__ == "__main__":
    main()
