"""What can be spawned, with the attributes that the leaderboard sets and filters by."""

BOOL, INT, FLOAT, STRING = 1, 2, 3, 4


def _floats(names):
    return dict.fromkeys(names.split(), (FLOAT, "0"))


def _vehicle(base_type="car", special_type=""):
    return {
        "role_name": (STRING, "autopilot"),
        "base_type": (STRING, base_type),
        "special_type": (STRING, special_type),
        "has_lights": (BOOL, "true"),
        "has_dynamic_doors": (BOOL, "true"),
        "generation": (INT, "2"),
    }


_CAMERA = {"image_size_x": (INT, "800"), "image_size_y": (INT, "600"), "fov": (FLOAT, "90")}
_RAYS = {"points_per_second": (INT, "1500"), **_floats("range")}
_PROPS = "vendingmachine dirtdebris01 constructioncone trafficwarning streetbarrier"
BLUEPRINTS = {
    "vehicle.lincoln.mkz_2020": _vehicle(),
    "vehicle.audi.tt": _vehicle(),
    "vehicle.tesla.model3": _vehicle(),
    "vehicle.dodge.charger_police_2020": _vehicle(special_type="emergency"),
    "vehicle.diamondback.century": _vehicle("bicycle"),
    "walker.pedestrian.0001": {"is_invincible": (BOOL, "true"), "role_name": (STRING, "walker")},
    **{f"static.prop.{name}": {"role_name": (STRING, "prop")} for name in _PROPS.split()},
    "sensor.other.collision": {},
    **{f"sensor.camera.{kind}": _CAMERA for kind in ("rgb", "depth", "semantic_segmentation")},
    "sensor.other.gnss": _floats(
        "noise_alt_stddev noise_lat_stddev noise_lon_stddev "
        "noise_alt_bias noise_lat_bias noise_lon_bias"
    ),
    "sensor.other.imu": _floats(
        " ".join(f"noise_{part}_stddev_{axis}" for part in ("accel", "gyro") for axis in "xyz")
    ),
    "sensor.other.radar": _RAYS | _floats("horizontal_fov vertical_fov"),
    "sensor.lidar.ray_cast": _RAYS
    | {"channels": (INT, "32")}
    | _floats(
        "rotation_frequency upper_fov lower_fov atmosphere_attenuation_rate "
        "dropoff_general_rate dropoff_intensity_limit dropoff_zero_intensity"
    ),
}
# By the start of a blueprint's id: the box's centre above the origin, and its half sizes.
_BOXES = {
    "vehicle.diamondback": (0.8, [0.82, 0.38, 0.8]),
    "vehicle": (0.75, [2.44, 0.92, 0.75]),
    "walker": (0.0, [0.2, 0.2, 0.93]),
    "static": (1.0, [0.5, 0.5, 1.0]),
}


def box_for(name):
    return next((box for start, box in _BOXES.items() if name.startswith(start)), (0.0, [0.0] * 3))
