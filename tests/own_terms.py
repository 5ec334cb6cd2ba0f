"""A reward term of the user's."""


def hurry(scene):
    return scene.ego["speed_mps"] / 100
