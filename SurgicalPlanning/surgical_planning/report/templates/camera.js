const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const advance = (a, b, by) => a.map((value, axis) => value + by * b[axis]);
const unit = (a) => a.map((value) => value / Math.hypot(...a));

const SIDES = { R: [1, 0, 0], L: [-1, 0, 0], A: [0, 1, 0], P: [0, -1, 0], S: [0, 0, 1], I: [0, 0, -1] };

// A parallel projection. `eye` points at the viewer, and right × up = eye, as R × A = S:
// so the picture can be turned but never mirrored.
class Camera {
  lookFrom(eye, up = Math.abs(eye[2]) > 0.9 ? SIDES.A : SIDES.S) {
    this.eye = unit(eye);
    this.right = unit(cross(up, this.eye));
    this.up = cross(this.eye, this.right);
  }

  frame(points) {
    const spans = [this.right, this.up, this.eye].map((axis) => {
      const along = points.map((point) => dot(point, axis));
      return { axis, low: Math.min(...along), high: Math.max(...along) };
    });
    this.centre = spans.reduce((sum, { axis, low, high }) => advance(sum, axis, (low + high) / 2), [0, 0, 0]);
    const [wide, tall] = spans.map(({ low, high }) => Math.max(1.3 * (high - low), high - low + 22));
    this.pixelsPerMm = Math.min(this.width / wide, this.height / tall);
  }

  turn(dx, dy) {
    const radiansPerPixel = 0.008;
    const eye = advance(advance(this.eye, this.right, -dx * radiansPerPixel), this.up, dy * radiansPerPixel);
    this.lookFrom(eye, this.up);
  }

  move(dx, dy) {
    this.centre = advance(advance(this.centre, this.right, -dx / this.pixelsPerMm), this.up, dy / this.pixelsPerMm);
  }

  zoom(factor) {
    this.pixelsPerMm = Math.min(Math.max(this.pixelsPerMm * factor, 0.1), 500);
  }

  project(point) {
    const offset = advance(point, this.centre, -1);
    return [
      this.width / 2 + dot(offset, this.right) * this.pixelsPerMm,
      this.height / 2 - dot(offset, this.up) * this.pixelsPerMm,
    ];
  }
}
