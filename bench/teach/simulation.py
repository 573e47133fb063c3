"""Random sensor networks, made of the processes that real ones are made of.

No real data goes into the filter that ships, so its scores on real networks are scores on data that it never saw.
"""

import numpy as np
from scipy.signal import lfilter

STEPS_A_DAY = (1, 24, 24, 48, 96, 144, 288, 720, 1440, 86_400)
KINDS = {
    "weather": 0.19,
    "building": 0.2,
    "congestion": 0.11,
    "pollution": 0.1,
    "solar": 0.07,
    "machines": 0.13,
    "rivers": 0.06,
    "cabinets": 0.07,
    "stations": 0.07,
}


class Simulation:
    """One network. Each method returns a steps × sensors matrix."""

    def __init__(self, seed, steps):
        self.random = random = np.random.default_rng(seed)
        self.sensors = int(self.between(1, 64) if random.random() < 0.4 else self.between(5, 40))
        self.steps = steps
        self.day = int(random.choice(STEPS_A_DAY))
        self.slowness = self.between(2, 20) if random.random() < 0.35 else 1  # sampled far faster than anything moves
        self.times = (np.arange(self.steps) + random.integers(self.day)) * (86_400_000_000 // self.day)
        places = random.random((self.sensors, random.integers(1, 3)))
        self.distances = np.linalg.norm(places[:, None] - places, axis=2)
        self.along = places[:, 0]

    def between(self, low, high, size=None):
        return np.exp(self.random.uniform(np.log(low), np.log(high), size))

    def varied(self, scatter):
        return self.random.lognormal(0, scatter, self.sensors)

    def smooth(self, values, memory):
        keep = np.exp(-1 / memory)
        return lfilter([1 - keep], [1, -keep], values - values[0], axis=0) + values[0]

    def field(self, reach, memory, smoothness=0.0, tails=30.0, lag=0.0):
        """Unit variance, alike within `reach` in space and `memory` in time; it may sweep across with a `lag`."""
        values, vectors = np.linalg.eigh(np.exp(-((self.distances / reach) ** self.random.uniform(1, 2))))
        shocks = self.random.standard_t(tails, (self.steps + 400, self.sensors)) @ (vectors * np.sqrt(values.clip(0))).T
        shocks[0] = 0
        field = self.smooth(shocks, memory)
        field = self.smooth(field, smoothness) if smoothness else field
        late = np.arange(400, self.steps + 400)[:, None] - lag * self.along
        field = np.column_stack(
            [np.interp(late[:, i], np.arange(len(field)), field[:, i]) for i in range(self.sensors)]
        )
        return (field - field.mean()) / (field.std() + 1e-9)

    def phase(self, scatter=0.03):
        period = self.day if 1 < self.day < 2000 else self.between(60, 900)
        return self.times[:, None] // (86_400_000_000 // self.day) / period + self.random.normal(
            0, scatter, self.sensors
        )

    def volatility(self, strength):
        shared = self.field(self.between(0.1, 5), self.between(3, 100), 2)
        return np.exp(strength * (0.8 * shared + 0.6 * np.sin(2 * np.pi * self.phase())))

    def bouts(self, every, length, reach=0.01, regular=0.0):
        """0 or 1: things that are switched on now and then, at the usual time of day if `regular`."""
        push = (
            self.field(reach, length, length / 4)
            + regular * np.sin(2 * np.pi * self.phase(0.15))
            + self.random.normal(0, 0.3, self.sensors)
        )
        return 1.0 * (push > np.quantile(push, 1 - min(length / every, 0.5)))

    def weather(self):
        memory, smoothness, lag = self.between(2, 60), self.between(0.1, 3), self.between(0.1, 5)
        values = self.field(self.between(0.5, 8), memory, smoothness, lag=lag) * self.varied(0.15)
        values += (
            self.between(0.1, 1.5) * np.sin(2 * np.pi * self.phase(0.01)) * self.varied(0.2) * self.volatility(0.2)
        )
        local = self.field(self.between(0.02, 0.4), self.between(0.3, 15), tails=self.between(3, 12))
        if self.random.random() < 0.5:  # on calm, clear nights each place goes its own way
            calm = self.smooth(self.bouts(self.between(60, 300), self.between(6, 30), 1e4)[:, :1], self.between(1, 5))
            local += calm * (self.random.normal(0, 2, self.sensors) + 2 * self.field(self.between(0.02, 0.3), 10, 2))
        return values + self.between(0.05, 0.5) * local * self.volatility(self.between(0.1, 0.5)) * self.varied(0.3)

    def building(self):
        lag = self.between(2, 25)
        values = self.field(self.between(0.5, 8), self.between(50, 600), lag) * self.varied(0.4)
        values += self.between(0.2, 2) * np.sin(2 * np.pi * self.phase()) * self.varied(0.5)
        values += self.between(0.1, 0.8) * self.field(
            self.between(0.02, 0.4), self.between(20, 400), lag * self.between(0.1, 1), 3
        )
        for _ in range(self.random.integers(1, 4)):  # heating, showers, windows, sun
            bouts = self.bouts(self.between(60, 800), self.between(3, 60), self.between(0.01, 3), self.between(0.1, 2))
            quick = self.random.random() * 0.6
            bouts *= np.exp(0.5 * self.field(0.01, 40, 10))
            warmth = quick * self.smooth(bouts, self.between(0.5, 5)) + (1 - quick) * self.smooth(
                bouts, self.between(4, 50)
            )
            values += (
                warmth
                * self.between(0.3, 3)
                * self.varied(0.8)
                * self.random.choice([1, 1, -1])
                * (self.random.random(self.sensors) < 0.7)
            )
        if self.random.random() < 0.5:  # rare, large and local: a meeting, a heater, a window left open
            bouts = self.bouts(self.between(300, 3000), self.between(10, 300), self.between(0.005, 0.1))
            values += (
                self.smooth(bouts, self.between(2, 40)) * values.std(axis=0) * self.random.normal(1.5, 2, self.sensors)
            )
        if self.random.random() < 0.3:  # thermostats
            cycles = np.sign(np.sin(np.cumsum(self.volatility(0.2) / self.between(1.5, 12, self.sensors), axis=0)))
            values += self.smooth(cycles, 8) * self.varied(0.6) * (self.random.random(self.sensors) < 0.3)
        return values

    def congestion(self):
        push = self.field(self.between(0.02, 0.3), self.between(5, 40), 1, lag=self.between(0.5, 30))
        push += self.between(0.5, 2.5) * np.sin(
            2 * np.pi * self.phase(0.05) * self.random.integers(1, 3) + 6 * self.along
        )
        jam = 1 / (1 + np.exp(-self.between(2, 8) * (push - self.random.normal(1.8, 0.8, self.sensors))))
        jam = np.maximum(
            jam,
            self.smooth(
                self.bouts(self.between(200, 2000), self.between(3, 20), self.between(0.01, 0.1)), self.between(0.3, 2)
            ),
        )
        rough = self.field(0.01, self.between(0.2, 2), tails=4) * self.volatility(0.4) * self.varied(0.3)
        return self.random.choice([-1, -1, 1]) * (
            jam * self.varied(0.3) + self.between(0.03, 0.15) * rough * (1 + 2 * jam * (1.3 - jam))
        )

    def pollution(self):
        plumes = self.smooth(self.bouts(self.between(100, 1000), self.between(1, 10), self.between(0.01, 0.3)), 1.5)
        values = np.exp(self.between(0.3, 0.8) * np.tanh(self.weather() / 2.5) * 2.5)
        return values * (1 + plumes * self.between(0.1, 1.5) * self.volatility(0.4))

    def solar(self):
        sun = np.maximum(np.sin(2 * np.pi * self.phase(0.001)), 0)
        clouds = 1 / (1 + np.exp(self.field(self.between(1, 30), self.between(1, 20)) - 1))
        local = 1 + self.between(0.005, 0.08) * self.field(self.between(0.02, 0.5), self.between(0.3, 5), tails=3)
        tripped = self.bouts(self.between(300, 3000), self.between(3, 20)) * (self.random.random() < 0.7)
        return sun * clouds * local.clip(0) * self.varied(0.1) * (1 - self.smooth(tripped, 0.5).round(1))

    def machines(self):
        """Mixed and mostly unrelated: steady levels under noise, slow wander, cycles, loads that switch."""
        wander = self.field(self.between(0.01, 0.5), self.between(30, 1500), self.between(1, 60)) * self.between(
            0.03, 3, self.sensors
        )
        ripple = np.sin(np.arange(self.steps)[:, None] / self.between(1, 40, self.sensors)) * (
            self.random.random(self.sensors) < 0.25
        )
        noise = self.field(0.01, self.between(0.1, 1.5), tails=self.between(4, 40)) * self.between(
            0.02, 1.5, self.sensors
        )
        values = wander + ripple * self.varied(0.7) + noise
        loads = self.bouts(self.between(40, 300), self.between(8, 80), self.between(0.01, 2), self.between(0.1, 3))
        switched = loads * (values + 10 * values.std(axis=0)) + (1 - loads) * values * (self.random.random() < 0.5)
        return np.where(self.random.random(self.sensors) < self.random.choice([0, 0, 0.2, 0.9]), switched, values)

    def rivers(self):
        """Storms that rise fast, pass downstream and recede slowly, over a base flow with a daily cycle or tides."""
        rain = self.bouts(self.between(200, 1500), self.between(2, 20), self.between(0.1, 5))
        rain = rain * np.exp(self.field(self.between(0.2, 3), 30, 5))
        rise = self.between(1, 20)
        quick, slow = (self.smooth(self.smooth(rain, rise), rise * self.between(*fall)) for fall in ((1, 4), (4, 30)))
        flow = quick + self.random.random(self.sensors) * (slow - quick)
        steps, delays = np.arange(self.steps), self.between(0.5, 40) * self.along
        flow = np.column_stack(
            [np.interp(steps - delay, steps, each) for delay, each in zip(delays, flow.T, strict=True)]
        )
        tides = np.sin(2 * np.pi * self.phase(0.1) * self.random.choice([1, 1.93])) * self.volatility(0.15)
        base = 0.3 * self.field(self.between(0.3, 3), 800, 50) + self.between(0.02, 0.5) * tides * self.varied(1)
        return flow / (flow.std() + 1e-9) * self.varied(0.5) + base

    def cabinets(self):
        """Thermostats that cycle, with defrosts by the clock and doors at random: freezers, ovens, boilers."""
        turns = np.cumsum(self.volatility(0.1) / self.between(0.5, 10, self.sensors), axis=0)
        values = self.smooth(1.0 * (np.sin(turns) > self.random.uniform(-0.5, 0.5)), self.between(1, 10))
        values /= values.std(axis=0) + 1e-9
        every = self.between(24, 500)
        clock = (np.arange(self.steps)[:, None] / every + self.random.random(self.sensors)) % 1
        defrosts = (clock < self.between(0.02, 0.1)) * self.between(3, 30) * self.varied(0.3)
        doors = self.random.random(values.shape) < self.between(0.001, 0.03) * self.volatility(0.7)
        doors = doors * self.between(1, 10) * self.random.lognormal(0, 0.5, values.shape)
        recovery = self.between(0.5, 15)
        upsets = self.smooth(defrosts * (self.random.random() < 0.7) + doors * (1 + recovery), recovery)
        return values + self.random.choice([1, 1, -1]) * upsets + self.between(0.1, 2) * self.field(1, 200, 20)

    def stations(self):
        """Several quantities at each place, which follow one another closely or not at all, with either sign."""
        drivers = [self.weather(), self.building(), 3 * self.solar(), self.pollution()]
        places = np.arange(self.sensors) // self.random.integers(2, 7)
        mix = self.random.normal(size=(len(drivers), self.sensors)) ** 3
        values = sum(weight * driver[:, places] / driver.std() for weight, driver in zip(mix, drivers, strict=True))
        own = self.field(0.01, self.between(1, 200), self.between(0.1, 5), tails=5)
        return values / (values.std(axis=0) + 1e-9) + self.between(0.02, 0.5) * self.varied(0.7) * own

    def readings(self):
        """What sound sensors read, and their resolutions."""
        random = self.random
        kind = random.choice(list(KINDS), p=list(KINDS.values()))
        values = getattr(self, kind)()
        slowed = np.arange(self.steps) / (self.slowness if self.day > 100 else 1)
        values = np.column_stack([np.interp(slowed, np.arange(self.steps), column) for column in values.T])
        if (
            kind in ("weather", "building") and random.random() < 0.3
        ):  # sunrise, or the heating, moves them all, unevenly
            bouts = self.bouts(self.between(500, 2000), self.between(100, 500), 1e4)[:, :1]
            push = self.smooth(self.smooth(bouts, self.between(3, 100)), self.between(1, 20))
            share = random.random(self.sensors)
            push = share * push + (1 - share) * self.smooth(push, self.between(5, 100))
            values += push * values.std() * random.normal(0, 4) * self.varied(0.4)
        if kind in ("weather", "building") and random.random() < 0.5:  # a season
            values += self.between(0.3, 2) * np.sin(
                np.arange(self.steps)[:, None] / self.between(50, 600) + 6 * random.random()
            )
        spread = values.std(axis=0) + 1e-3
        if random.random() < 0.3:  # some sensors are livelier at some times than at others
            usual = self.smooth(values, self.between(3, 30))
            values = np.where(
                values == 0, 0, usual + (values - usual) * np.exp(0.6 * self.field(0.05, 100, 20)).clip(0, 4)
            )
            values = values.clip(0) if kind in ("solar", "pollution") else values
        if random.random() < 0.15:  # a step in every sensor at once
            values[random.integers(self.steps) :] += random.normal(0, 2) * spread * (kind != "solar")
        values += (
            random.normal(size=values.shape) * self.between(0.001, 0.04) * spread * self.varied(0.3) * (values != 0)
        )
        values += (kind in ("weather", "building", "congestion")) * random.choice([0, 5, 20]) * spread.mean()
        resolution = 2.0 ** np.round(
            np.log2(spread * self.between(0.001, 0.15 if random.random() < 0.85 else 1.5) * self.varied(0.2))
        )
        return np.round(values / resolution) * resolution, resolution

    def gaps(self):
        """Where readings are missing."""
        random, shape = self.random, (self.steps, self.sensors)
        hidden = random.random(shape) < random.choice([0, 0, 0.01, 0.05, 0.2, 0.3]) * self.varied(0.4).clip(0, 2)
        for reach in (0.001, 0.3, 100):  # one sensor, a gateway's, all
            if random.random() < 0.5:
                hidden |= self.bouts(self.between(100, 1500), self.between(3, 30), reach) > 0
        if random.random() < 0.2:  # some join late
            hidden |= np.arange(self.steps)[:, None] < self.steps * random.uniform(-2, 0.7, self.sensors)
        return hidden
