"""A neck, chest or abdomen round labels with TotalSegmentator's names."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from surgical_planning.anatomy.scan import AIR
from surgical_planning.arrays import Array
from surgical_planning.phantom.ct.stage import Stage, blend, soft

_BONES = "vertebra|rib|sternum|scapula|clavic|humerus|femur|hip|sacrum|skull|mandible"
_ARTERIES = "aorta|arter|trunk|atrial|pulmonary_vein"
_BOWEL = "stomach|bowel|duodenum|colon"
_CLOSING = 30.0  # mm: gaps between labels that are narrower than twice this lie in the body


class Torso:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._shares = {
            pattern: stage.mean(stage.named(pattern))
            for pattern in (".", "heart", "aorta", "lung", "esophagus", "trachea", _BOWEL)
        }
        bone = stage.named(_BONES)[stage.labels]
        self._cortex = stage.averaged((bone & ~ndimage.binary_erosion(bone)).astype(np.float32))
        self._gap = stage.distance(self._shares["."] > 0.5)
        self._under_skin = stage.distance(self._gap > _CLOSING, 2) - _CLOSING
        self._to_middle = stage.distance(stage.mean(stage.named("heart|trachea")) > 0.5, 2)
        self._in_heart = stage.distance(self._shares["heart"] < 0.5)
        self._by_trachea = soft(4 - stage.distance(self._shares["trachea"] > 0.5), 3)

    def hounsfield(self, rng: np.random.Generator) -> Array:
        stage, shares, uniform = self._stage, self._shares, rng.uniform
        # Without contrast, or in the venous or the arterial phase.
        phase = rng.choice(3, p=(0.3, 0.3, 0.4))
        blood = (uniform(30, 55), uniform(90, 200), uniform(200, 550))[phase]
        veins = (blood, blood * uniform(0.7, 1.1), uniform(60, 500))[phase]
        muscle, uptake = uniform(30, 65), (0, 1, 0.5)[phase]
        fine, middle, coarse = (stage.texture(size, rng) for size in (5, 13, 35))
        by_label = np.append(0, muscle + rng.normal(0, 10, len(stage.names)))
        for pattern, value in {
            "liver|spleen|pancreas|adrenal": 45 + uptake * uniform(20, 90),
            "kidney|thyroid": uniform(30, 70) + uptake * uniform(60, 160),
            "bladder|cyst|spinal_cord": uniform(0, 35),
            "costal": uniform(70, 160),
            "vein|vena": veins,
            _ARTERIES: blood,
            "heart": 40 + uptake * uniform(20, 80),
            "esophagus": uniform(5, 50) + uptake * uniform(0, 30),
            "lung": uniform(-900, -650),
            "trachea": uniform(-1000, -900),
            _BONES: uniform(90, 320),
        }.items():
            by_label[stage.named(pattern)] = value
        between = self._between(muscle, veins, fine, middle, coarse, rng)
        image = stage.mean(by_label) + (1 - shares["."]) * between
        image += self._cortex * (uniform(150, 550) + 80 * middle)
        wall = np.maximum(uniform(3, 8) + 4 * coarse, 0)
        chambers = soft(self._in_heart - wall - 1.5, 3) * soft(
            np.abs(coarse) - uniform(0, 0.25), 0.1
        )
        blend(image, shares["heart"] * chambers, np.where(coarse > 0, blood, veins))
        image += shares["lung"] * (soft(fine - 1.7, 1) * uniform(200, 700) + 25 * middle)
        blend(image, shares[_BOWEL] * soft(middle - uniform(0.5, 2)), uniform(-1000, -600))
        lumen = soft(shares["esophagus"] - 0.95, 0.1)
        blend(image, lumen * soft(middle + fine - uniform(0.5, 3.5)), uniform(-900, -300))
        self._disease(image, blood, fine, middle, rng)
        return image + 7 * coarse

    def _between(
        self,
        muscle: float,
        veins: float,
        fine: Array,
        middle: Array,
        coarse: Array,
        rng: np.random.Generator,
    ) -> Array:
        """What nobody labels: air, fat, most muscles, and vessels such as the pulmonary artery."""
        uniform, depth = rng.uniform, self._under_skin
        tissue = uniform(-115, -60 if rng.random() < 0.8 else 0) + uniform(4, 16) * fine
        in_wall = np.clip(1.5 - np.abs(depth - 2) / uniform(6, 14), -0.8, 1)
        blend(tissue, soft(middle + 0.4 * fine + 2 * in_wall - uniform(-0.3, 0.8)), muscle)
        blend(tissue, self._by_trachea, uniform(-20, 60))
        pockets = soft(self._gap - uniform(2, 5.5), 3) * soft(depth - 25, 5)
        blend(tissue, pockets * soft(35 - self._to_middle, 5) * soft(coarse + 1.2), veins)
        blend(tissue, soft(-depth - uniform(12, 35) - 3 * coarse, 3), AIR)
        return tissue

    def _disease(
        self, image: Array, blood: float, fine: Array, middle: Array, rng: np.random.Generator
    ) -> None:
        uniform, aorta = rng.uniform, self._shares["aorta"]
        patches = self._stage.texture(45, rng)
        if rng.random() < 0.35:  # effusion or collapse
            blend(
                image, self._shares["lung"] * soft(patches - uniform(0.3, 1.5), 0.1), uniform(0, 70)
            )
        if rng.random() < 0.3:  # thrombus, or a false lumen behind a flap
            blend(
                image, aorta * soft(patches - uniform(0, 0.8), 0.05), uniform(min(40, blood), blood)
            )
            blend(image, aorta * soft(0.05 - np.abs(patches), 0.1), 50)
        if rng.random() < 0.4:  # plaque
            image += 4 * aorta * (1 - aorta) * soft(fine + middle - 2) * uniform(200, 700)
