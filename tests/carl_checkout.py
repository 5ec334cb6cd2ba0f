"""A CaRL checkout and a CARLA install whose scripts record how they were called.

They fail where the real ones would.
"""

import json
import sys

ROUTES = "custom_leaderboard/leaderboard/data/roach_preprocessed_routes"
LEARNERS = {
    "ppo": "start_learner_dd_ppo.sh",
    "sac": "start_learner_dd_sac.sh",
    "cpp": "start_learner_ac_ppo.sh",
}
# The learner ends once the file `finish` is there.
RECORDER = """
import json, os, pathlib, signal, socket, sys, time
root, script, *words = sys.argv[1:]
root, script = pathlib.Path(root), os.path.basename(script)
call = dict(script=script, words=words, pid=os.getpid(), folder=os.getcwd(), time=time.time())
call["imports"] = os.getenv("PYTHONPATH", "").split(":")
with open(root / "calls.jsonl", "a") as file:
    file.write(json.dumps(call) + "\\n")
if script == "start_learner_ac_ppo.sh":
    assert "--team_code_folder" in words and words[6].endswith("/bin"), "ppo.cpp cannot start"
if script == "start_leaderboard.sh":  # Its socket and its progress file are on a shared disk.
    for name, owner in ((words[6], words[2]), (words[2] + words[3], words[1])):
        claim = root / ("claim-" + name.replace("/", "_")[-200:])
        assert not claim.exists() or claim.read_text() in ("", owner), f"{name} is another's"
        claim.write_text(owner)
if script == "CarlaUE4.sh":
    listener = socket.create_server(("127.0.0.1", int(words[0].partition("=")[2])))
while "learner" in script and not (root / "finish").exists():
    time.sleep(0.02)
if "learner" not in script:
    signal.pause()
"""


def make_checkout(root):
    """Returns CaRL's folder and CARLA's."""
    checkout, carla = root / "my CaRL/CARLA", root / "my carla"
    for folder in (checkout / "team_code", checkout / ROUTES, carla):
        folder.mkdir(parents=True)
    (root / "recorder.py").write_text(RECORDER)
    script = f"'{sys.executable}' -S '{root}/recorder.py' '{root}' \"$0\" \"$@\"\n"
    for name in ("start_leaderboard.sh", *LEARNERS.values()):
        (checkout / "team_code" / name).write_text(script)
    (carla / "CarlaUE4.sh").write_text(script)
    for town in ("Town01", "Town02", "Town10HD"):
        for index in range(4):
            (checkout / ROUTES / f"route_{town}_{index:02d}.xml.gz").write_text(f"{town}{index}")
    return checkout, carla


def calls(root, script=""):
    text = path.read_text() if (path := root / "calls.jsonl").exists() else ""
    lines = text.split("\n")[:-1]  # A script may be in the middle of writing the last one.
    return [call for call in map(json.loads, lines) if script in call["script"]]
