import numpy as np


def random_steps(env, steps, lanes=None):
    """The work of stepping any env, with or without lanes, from its start."""
    shape = (env.action_space.shape[-1],) if lanes is None else (lanes, env.action_space.shape[-1])
    actions = np.random.default_rng(0).random((10, *shape), np.float32)

    def play():
        env.reset()
        for step in range(steps):
            env.step(actions[step % 10])
        return {"steps": steps * (lanes or 1)}

    return play
