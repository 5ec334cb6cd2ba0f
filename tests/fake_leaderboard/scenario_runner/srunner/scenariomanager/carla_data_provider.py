class CarlaDataProvider:
    world = town = hero = None

    @classmethod
    def get_world(cls):
        return cls.world

    @classmethod
    def get_map(cls):
        return cls.town

    @classmethod
    def get_hero_actor(cls):
        return cls.hero
