"""CARLA 0.8's fourteen weathers by their numbers, and how the embedded cameras show each."""

from typing import NamedTuple

Colour = tuple[float, float, float]


class Weather(NamedTuple):
    zenith: Colour
    horizon: Colour
    """Also the colour of haze."""
    daylight: Colour
    """On a face that the sun does not reach, as shares of its own colour."""
    sunlight: Colour
    """Added on a face that looks straight at the sun."""
    sun: tuple[float, float, float]
    """The direction towards it."""
    visibility_m: float
    """Where haze hides half of a face's colour."""
    wetness: float
    rain: float


# Cloud, wetness, rain and visibility.
_SKIES = {
    "Clear": (0.0, 0.0, 0.0, 300.0),
    "Cloudy": (0.7, 0.0, 0.0, 220.0),
    "Wet": (0.1, 0.7, 0.0, 260.0),
    "WetCloudy": (0.7, 0.7, 0.0, 180.0),
    "MidRain": (0.85, 0.85, 0.6, 110.0),
    "HardRain": (1.0, 1.0, 1.0, 80.0),
    "SoftRain": (0.6, 0.5, 0.25, 150.0),
}
# Under a clear sky: zenith, horizon, daylight, sunlight, and the way to the sun.
_HOURS = {
    "Noon": ((70, 130, 220), (185, 210, 235), (0.6, 0.6, 0.7), (0.5, 0.5, 0.4), (0.3, 0.4, 0.87)),
    "Sunset": (
        (70, 85, 150),
        (245, 175, 115),
        (0.5, 0.45, 0.45),
        (0.7, 0.4, 0.2),
        (-0.9, 0.3, 0.3),
    ),
}


def _clouded(colour: Colour, cloud: float, darkening: float) -> Colour:
    grey = sum(colour) / 3
    red, green, blue = (
        (each + 0.85 * cloud * (grey - each)) * (1 - darkening * cloud) for each in colour
    )
    return red, green, blue


def _weather(sky: str, hour: str) -> Weather:
    cloud, wetness, rain, visibility_m = _SKIES[sky]
    zenith, horizon, daylight, sunlight, sun = _HOURS[hour]
    return Weather(
        _clouded(zenith, cloud, 0.1),
        _clouded(horizon, cloud, 0.2),
        _clouded(daylight, cloud, -0.1),
        _clouded(sunlight, cloud, 0.85),
        sun,
        visibility_m,
        wetness,
        rain,
    )


_NUMBERED = dict(enumerate(((sky, hour) for hour in _HOURS for sky in _SKIES), start=1))
WEATHERS = {number: _weather(*parts) for number, parts in _NUMBERED.items()}
PRESETS = {
    number: "".join(parts).replace("MidRainNoon", "MidRainyNoon")
    for number, parts in _NUMBERED.items()
}
"""As `carla.WeatherParameters` spells them."""
