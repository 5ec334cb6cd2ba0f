"""The keys of DERL's configuration, with its defaults, by what becomes of them."""

from typing import Any

TAKEN: dict[str, tuple[Any, str | None]] = {
    # With the setting, if the value needs no translation.
    "RNG_SEED": (1, "seed"),
    "NUM_NODES": (1, None),
    "EVO.NUM_PROCESSES": (18, None),
    "EVO.IS_EVO": (True, None),
    "EVO.INIT_POPULATION_SIZE": (576, "evolution.founders"),
    "EVO.SEARCH_SPACE_SIZE": (4000, None),
    "EVO.TOURNAMENT_TYPE": ("aging_num", None),
    "EVO.AGING_WINDOW_SIZE": (576, "selection.window"),
    "EVO.NUM_PARTICIPANTS": (4, "selection.entrants"),
    "EVO.PERCENT_PARTICIPANTS": (5.0, None),
    "EVO.MUTATION_OPS": ([], "evolution.mutations"),
    "EVO.SELECTION_CRITERIA": (["__reward__forward", "__reward__stand"], None),
    "EVO.SELECTION_CRITERIA_OBJ": ([-1, -1], None),
    "PPO.MAX_STATE_ACTION_PAIRS": (5_000_000, "algo.total_samples"),
    "PPO.TIMESTEPS": (128, "algo.rollout_steps"),
    "PPO.NUM_ENVS": (32, "lifetime.envs"),
    "PPO.BATCH_SIZE": (512, None),
    "PPO.GAMMA": (0.99, "algo.discount"),
    "PPO.GAE_LAMBDA": (0.95, "algo.gae_lambda"),
    "PPO.CLIP_EPS": (0.2, None),
    "PPO.USE_CLIP_VALUE_FUNC": (True, None),
    "PPO.EPOCHS": (4, "algo.epochs"),
    "PPO.VALUE_COEF": (0.5, "algo.value_weight"),
    "PPO.ENTROPY_COEF": (0.01, "algo.entropy_weight"),
    "PPO.KL_TARGET_COEF": (20.0, None),
    "PPO.BASE_LR": (3e-4, "algo.learning_rate"),
    "PPO.MAX_GRAD_NORM": (0.5, "algo.max_gradient_norm"),
    "MODEL.PRO_HIDDEN_DIMS": ([64, 64], "algo.network.hidden_sizes"),
    "MODEL.OBS_FEAT_HIDDEN_DIMS": ([64], "algo.network.merge_sizes"),
    "ENV.TASK": ("locomotion", None),
    "ENV.KEYS_TO_KEEP": (["proprioceptive"], None),
    "ENV.CTRL_COST_WEIGHT": (1e-3, "lifetime.control_cost"),
    "LIMB.MAX_LIMBS": (10, "bodies.most_limbs"),
    "BODY.JOINT_AXIS": ([], "bodies.axes"),
    "BODY.JOINT_ANGLE_LIST": ([], "bodies.ranges_deg"),
}

RANGES = {
    # Each is [value] or [first, last, step].
    "LIMB.NUM_LIMBS_RANGE": "bodies.founder_limbs",
    "LIMB.HEIGHT_RANGE": "bodies.lengths_m",
    "LIMB.DENSITY_RANGE": "bodies.limb_densities",
    "TORSO.DENSITY_RANGE": "bodies.head_densities",
    "BODY.MOTOR_GEAR_RANGE": "bodies.gears",
}

_UNUSED = {
    "results go to results/NAME/, or to site.results_folder": "OUT_DIR CFG_DEST",
    "one command runs the jobs of every node": "NODE_ID",
    "a lifetime runs as one batch, on a CPU": (
        "USE_GPU VECENV.TYPE VECENV.IN_SERIES CUDNN.BENCHMARK CUDNN.DETERMINISTIC"
    ),
    "the best bodies are filmed, and `paddock play` films any other": (
        "PPO.VIDEO_LENGTH IMAGE.SAVE IMAGE.WIDTH IMAGE.HEIGHT IMAGE.CAMERA "
        "XML.SHADOWCLIP HFIELD.VIZ"
    ),
    "paddock logs, saves and evaluates by itself": (
        "LOG_DEST LOG_PERIOD CHECKPOINT_PERIOD EVAL_PERIOD PPO.MAX_ITERS"
    ),
    "paddock builds the model": (
        "ENV_NAME UNIMAL_TEMPLATE PPO.XML_PATH XML.NJMAX XML.NCONMAX ENV.MODULES"
    ),
    "it has no effect in DERL's three worlds": (
        "TORSO.RADIUS_RANGE TORSO.HEIGHT_RANGE ENV.AVOID_REWARD_WEIGHT ENV.STATE_RANGE ENV.Z_RANGE "
        "TERRAIN.CENTER_FLAT TERRAIN.WALL_LENGTH TERRAIN.BOWL_MAX_Z TERRAIN.PATROL_HALF_LEN "
        "OBJECT.CLOSE_PLACEMENT_DIST OBJECT.NUM_OBSTACLES OBJECT.OBSTACLE_LEN_RANGE "
        "OBJECT.OBSTACLE_WIDTH_RANGE OBJECT.BALL_RADIUS HFIELD.ADAPTIVE_OBS_SIZE HFIELD.PADDING "
        "HFIELD.GAP_DEPTH"
    ),
}
NOT_NEEDED = {key: reason for reason, keys in _UNUSED.items() for key in keys.split()}

FIXED: dict[str, Any] = {
    # paddock has these values, and no setting for them.
    "EVO.INIT_METHOD": "limb_count_pop_init",
    "PPO.EPS": 1e-5,
    "PPO.LINEAR_LR_DECAY": True,
    "PPO.CHECKPOINT_PATH": "",
    "MODEL.EX_HIDDEN_DIMS": [64, 64],
    "XML.GEOM_CONDIM": 3,
    "XML.GEOM_FRICTION": [0.7, 0.1, 0.1],
    "XML.FILTER_PARENT": "enable",
    "BODY.FLOOR_OFFSET": 0.2,
    "BODY.SYMMETRY_PLANE": [1, 0, 1],
    "TORSO.HEAD_RADIUS_RANGE": [0.1],
    "TORSO.NUM_TORSO_RANGE": [0],
    "TORSO.CONDIM": 3,
    "LIMB.RADIUS_RANGE": [0.05],
    "ENV.FORWARD_REWARD_WEIGHT": 1.0,
    "ENV.HEALTHY_REWARD": 0.0,
    "ENV.STAND_REWARD_WEIGHT": 0.0,
    "ENV.REACH_REWARD_PARAMS": [100.0, 0.0, 10],
    "ENV.RESET_NOISE_SCALE": 5e-3,
    "ENV.STAND_HEIGHT_RATIO": 0.5,
    "ENV.WALKER": "",
    "ENV.OBS_TYPES": ["position", "velocity", "imu_vel", "touch", "extremities"],
    "ENV.SKIP_SELF_POS": True,
    "ENV.WRAPPERS": [],
    "TERRAIN.SIZE": [50, 50, 1],
    "TERRAIN.START_FLAT": 3,
    "TERRAIN.TYPES": ["curve_slope", "steps", "rugged_square"],
    "TERRAIN.FLAT_LENGTH_RANGE": [1, 3, 1],
    "TERRAIN.HFIELD_LENGTH_RANGE": [4, 8, 4],
    "TERRAIN.CURVE_HEIGHT_RANGE": [0.6, 1.2, 0.1],
    "TERRAIN.BOUNDARY_WALLS": True,
    "TERRAIN.STEP_HEIGHT": 0.2,
    "TERRAIN.STEP_LENGTH_RANGE": [12, 16, 4],
    "TERRAIN.NUM_STEPS": 8,
    "TERRAIN.RUGGED_SQUARE_CLIP_RANGE": [0.2, 0.3, 0.1],
    "TERRAIN.INCLINE_ANGLE": 0,
    "OBJECT.TYPE": "box",
    "OBJECT.GOAL_POS": [],
    "OBJECT.BOX_POS": [],
    "OBJECT.BOX_SIDE": 0.2,
    "OBJECT.BOX_MASS": 1.0,
    "OBJECT.SUCCESS_MARGIN": 0.75,
    "OBJECT.PLACEMENT_BUFFER_LEN": 3,
    "OBJECT.PLACEMENT_BUFFER_WIDTH": 5,
    "OBJECT.FORWARD_PLACEMENT_DIST": [15, 25],
    "HFIELD.DIM": 2,
    "HFIELD.OBS_SIZE": [1, 4, 4, 4],
    "HFIELD.ADAPTIVE_OBS": False,
    "HFIELD.NUM_DIVS": 10,
}
FIXED_BY_WORLD: dict[str, dict[str, Any]] = {
    "FT": {
        "TERRAIN.SIZE": [75, 75, 1],
        "TERRAIN.TYPES": ["curve_slope"],
        "TERRAIN.FLAT_LENGTH_RANGE": [75, 75, 1],
    },
    "VT": {},
    "MVT": {"TERRAIN.SIZE": [30, 20, 1], "ENV.FORWARD_REWARD_WEIGHT": 0.0},
}
