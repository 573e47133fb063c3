from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reknit.stream.quantities import meaning
from reknit.stream.records import Kind
from reknit.stream.rules import Patterns

SPELLINGS = {
    "temperature": "temperature Temp SHT3X.Temperature temperature:0.tC temperature_C attic_temp temperatureSensor.2 "
    "Return/Temp TEMPERATURE temp1 flow_temperature current_temperature",
    "temperature_f": "temperature_F tempF temperature:0.tF",
    "soil_temperature": "soil_temp SoilTemperature",
    "humidity": "humidity air.humidity DHT11.Humidity humidity:0.rh relative_humidity",
    "dew_point": "DewPoint dewpoint dew_point_temperature",
    "pressure": "pressure pressure_hPa BMP280.Pressure",
    "pressure_kpa": "pressure_kPa",
    "pm25": "pm25 pm2_5 PMS5003.PM2.5 pm2_5_ug_m3",
    "pm10": "pm10 PM10",
    "co2": "co2 CO2 SCD40.CarbonDioxide co2_ppm",
    "power": "power ENERGY.Power switch:1.apower Ac/Power power_W ENERGY.Power.2",
    "power_kw": "power_kW",
    "power_factor": "power_factor",
    "load": "cpu.4242.load",
    "value": "value",
}


@pytest.mark.parametrize("network", SPELLINGS)
def test_spellings_of_one_quantity_share_a_network(network):
    assert {name: meaning(name).network for name in SPELLINGS[network].split()} == dict.fromkeys(
        SPELLINGS[network].split(), network
    )


def test_a_unit_in_the_message_parts_networks():
    names = [meaning("AM2301.Temperature", unit).network for unit in ("", "C", "°C", "Cel", "F", "°F", "K")]
    assert names == [*["temperature"] * 4, "temperature_f", "temperature_f", "temperature_k"]
    assert meaning("depth", "cm").network != meaning("depth", "ft").network


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (Kind.COUNTER, "energy energy_kWh ENERGY.Total switch:0.aenergy.total water_total pulses rain_total"),
        (Kind.ANGLE, "wind_dir_deg windDirection heading"),
        (Kind.BURSTY, "rain_rate rainfall precipitation rain_rate_mm_h"),
        (Kind.STATE, "mode relay.0 occupancy"),
        (Kind.LEVEL, "door_temperature ENERGY.Power ENERGY.Period total_power wind_speed"),
        (None, "state s17 conductivity"),
    ],
)
def test_kind_by_name(kind, names):
    assert [name for name in names.split() if meaning(name).kind is not kind] == []


def test_rain_is_a_counter_where_its_source_counts_it():
    assert [meaning("rain_mm", "", source).kind for source in ("json", "rtl_433")] == [Kind.BURSTY, Kind.COUNTER]


@pytest.mark.parametrize(
    ("name", "possible", "impossible"),
    [
        ("temperature", (-196, 1400), (-280,)),
        ("temperature_F", (-400,), (-470,)),
        ("humidity", (0, 101.5), (-3, 130)),
        ("co2", (0, 40_000), (-1, 2e6)),
        ("wind_speed_kmh", (0, 300), (-2,)),
        ("pH", (0, 14), (22,)),
        ("humidity_change", (-8,), ()),
        ("rh_motor_current", (-8, 340), ()),
    ],
)
def test_what_a_quantity_can_physically_be(name, possible, impossible):
    low, high = meaning(name).physical
    assert tuple(value for value in possible + impossible if low <= value <= high) == possible


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab/*?[]", max_size=4), max_size=6), st.lists(st.text("ab/[", max_size=4), max_size=3))
def test_patterns_match_as_the_shell_does(patterns, names):
    patterns = list(dict.fromkeys(patterns))
    matching = [it for it in patterns if any(name == it or fnmatchcase(name, it) for name in names)]
    assert [patterns[index] for index in Patterns(patterns).matches(*names)] == matching
