import enum

Track = enum.Enum("Track", {name: name for name in ("SENSORS", "MAP")})


class AutonomousAgent:
    def __init__(self, host, port, debug=False):
        self.track, self.port = Track.SENSORS, port

    def set_global_plan(self, gps_plan, plan):
        pass

    def setup(self, config):
        pass

    def sensors(self):
        return []

    def run_step(self, data, now_s):
        raise NotImplementedError

    def destroy(self):
        pass
