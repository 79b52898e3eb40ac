"""A claim whose volume was released is not made anew, since it would not get the data."""

from support.app import App, writes
from support.resources import claim, config_map, merged, resource
from support.sandbox import eventually

CLAIM, SETTINGS = "PersistentVolumeClaim/data", "ConfigMap/settings"


def test_missing_claim_is_blocked_until_its_volume_is_free(sandbox):
    app, volume = App(sandbox), f"PersistentVolume/{sandbox.namespace}"
    # A class of its own keeps other tests' claims from the volume.
    storage_class = {"storageClassName": sandbox.namespace}
    declared = merged(claim(), {"spec": storage_class})
    app.install(declared, config_map())
    reference = {"namespace": sandbox.namespace, "name": "data", "uid": app.uid(CLAIM)}
    app.delete(CLAIM)
    spec = storage_class | {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "example.com", "volumeHandle": "data"},
        "claimRef": reference,
    }
    app.create_for_now(resource("v1", "PersistentVolume", sandbox.namespace, spec=spec))
    eventually(lambda: app.get(volume)["status"]["phase"] == "Released", "the volume's release")

    app.edit(SETTINGS, {"data": {"mode": "debug"}})
    report = app.fix("--recreate", code=2)
    assert report.actions == {CLAIM: "blocked", SETTINGS: "patched"}
    assert report[CLAIM]["code"] == "released_volume"
    assert f"PersistentVolume {sandbox.namespace}" in report[CLAIM]["reason"]

    proxy = sandbox.proxy()
    for mode in ("safe", "new"):
        app.declare(declared, config_map(mode=mode))
        assert app.upgrade(code=2, via=proxy)[CLAIM]["code"] == "released_volume"
    assert writes(proxy) == []

    # As the reason advises.
    app.edit(volume, {"spec": {"claimRef": {"uid": None}}})
    assert app.fix().actions == {CLAIM: "created"}
