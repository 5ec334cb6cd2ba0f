#!/bin/sh
# Like CARLA's own script, this waits for the server and forwards no signal to it.
"${STAND_IN_PYTHON:-python3}" "$(dirname "$(readlink -f "$0")")/server.py" "$@"
