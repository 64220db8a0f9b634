"""Weighing the evidence."""

import numpy as np

from regkit.verdict.verdict import Verdict


def judge(survey, rivals, **_):
    if survey.count < 64:
        return Verdict(status="failed", reason="no overlap")
    m = survey.matches
    z = (m.surprise.mean() - 2.2) * np.sqrt(len(m.surprise)) / 1.6
    rival = max([r.strength for r in rivals], default=0) / max(survey.strength, 1e-9)
    ok = z > 6 and rival < 0.7
    return Verdict(
        status="aligned" if ok else "failed", reason=f"{z:.1f} {rival:.2f}", overlap=survey.overlap
    )
