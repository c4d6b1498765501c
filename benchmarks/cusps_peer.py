"""Runs in the peers' own environment: `python cusps_peer.py TOOL IN.npz OUT.npz`. Imports are not timed."""

import sys
import time

import numpy as np


def ants_registration(data):
    import ants

    def run(fixed, moving, cusps):
        fixed, moving, *cusps = (ants.from_numpy(volume) for volume in (fixed, moving, *cusps))
        settings = {"syn_metric": "CC", "syn_sampling": 2, "reg_iterations": (60, 40, 10)}
        found = ants.registration(fixed, moving, "SyNOnly", initial_transform="Identity", **settings)
        return [ants.apply_transforms(fixed, cusp, found["fwdtransforms"]).numpy() for cusp in cusps]

    return lambda: [run(*(data[f"{name}{n}"] for name in ("fixed", "moving", "cusps"))) for n in range(data["count"])]


def greedy_registration(data):
    import SimpleITK as sitk
    from picsl_greedy import Greedy3D

    def run(fixed, moving, cusps):
        greedy, (fixed, moving, *cusps) = Greedy3D(), map(sitk.GetImageFromArray, (fixed, moving, *cusps))
        greedy.execute("-i fixed moving -m NCC 2x2x2 -n 60x40x10 -V 0 -o warp", fixed=fixed, moving=moving, warp=None)
        images = {f"in{n}": cusp for n, cusp in enumerate(cusps)} | {f"out{n}": None for n in range(3)}
        greedy.execute(f"-rf fixed {' '.join(f'-rm in{n} out{n}' for n in range(3))} -V 0 -r warp", **images)
        return [sitk.GetArrayFromImage(greedy[f"out{n}"]) for n in range(3)]

    return lambda: [run(*(data[f"{name}{n}"] for name in ("fixed", "moving", "cusps"))) for n in range(data["count"])]


def ants_fusion(data):
    import ants

    def run():
        target, mask = (ants.from_numpy(data[name].astype(np.float32)) for name in ("target", "mask"))
        images, labels = ([ants.from_numpy(one.astype(np.float32)) for one in data[n]] for n in ("images", "labels"))
        settings = {"rad": 2, "r_search": 2, "beta": 2, "rho": 0.01, "usecor": True}
        # Without max_lab_plus_one, the background gets no vote.
        found = ants.joint_label_fusion(target, mask, images, label_list=labels, max_lab_plus_one=True, **settings)
        return [found["segmentation"].numpy()]

    return run


if __name__ == "__main__":
    tools = {tool.__name__: tool for tool in (ants_registration, greedy_registration, ants_fusion)}
    work = tools[sys.argv[1]](dict(np.load(sys.argv[2])))
    wall, cpu = time.perf_counter(), time.process_time()
    results = work()
    np.savez(sys.argv[3], *results, seconds=[time.perf_counter() - wall, time.process_time() - cpu])
