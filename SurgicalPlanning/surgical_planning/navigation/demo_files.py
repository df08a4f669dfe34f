"""The names of what the rendered drill's run writes, which can be known without OpenCV."""

VIDEO, CAMERA, RIG, RUN, LOG = "drill.mp4", "camera.json", "rig.json", "run.jsonl", "guidance.csv"
ALL = (VIDEO, LOG, RUN, CAMERA, RIG)
