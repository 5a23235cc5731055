"""`make bench`: runs the named benchmarks, or all of them. Exits 1 if one fails or misses a target."""

import subprocess
import sys

BENCHMARKS = ("sidecar", "detectors", "operator_scale", "mandate", "evaluation_scale")


def main() -> None:
    chosen = sys.argv[1:] or BENCHMARKS
    if unknown := [name for name in chosen if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark {unknown[0]}: choose from {', '.join(BENCHMARKS)}.")
    failed = [name for name in chosen if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode]
    sys.exit(f"\nFailed, or missed a target: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
