"""`python -m judgeguard.sidecar`: the sidecar as it runs in a pod."""

import argparse
import gc
import os
import sys
from pathlib import Path


def main() -> None:
    # Nearly all that imports make stays, so collecting among it only delays the pod.
    gc.set_threshold(100_000)
    from judgeguard.api import names
    from judgeguard.api.errors import InputError
    from judgeguard.judge.credentials import from_directory
    from judgeguard.sidecar import app
    from judgeguard.sidecar.config_file import ConfigFile

    parser = argparse.ArgumentParser(prog="python -m judgeguard.sidecar", description="Judgeguard's proxy.")
    parser.add_argument("--port", type=int, default=names.SIDECAR_PORT, help="health and metrics are on the next one")
    parser.add_argument("--health-host", default="", help="the address for health and metrics; by default, all")
    parser.add_argument("--config-dir", type=Path, default=names.CONFIG_DIR)
    parser.add_argument("--credentials-dir", type=Path, default=names.CREDENTIALS_DIR)
    parser.add_argument("--token-dir", type=Path, default=names.TOKEN_DIR)
    options = parser.parse_args()
    if not 1 <= options.port <= 65534:
        parser.error("--port must be from 1 to 65534")
    try:
        settings = app.SidecarSettings(
            config=ConfigFile(options.config_dir / names.CONFIG_FILE),
            credentials=from_directory(options.credentials_dir),
            proxy_socket=app.listen(app.LOOPBACK, options.port),
            health_socket=app.listen(options.health_host, options.port + 1),
            pod=os.environ.get("POD_NAME", ""),
            token_file=options.token_dir / names.TOKEN_FILE,
        )
    except InputError as error:
        print(f"error: {error}. Choose another with the binding's spec.sidecar.port.", file=sys.stderr)
        sys.exit(2)
    try:
        app.run(settings)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
