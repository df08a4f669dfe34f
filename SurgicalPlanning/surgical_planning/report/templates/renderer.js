const VERTEX_SHADER = `
  attribute vec3 position, normal;
  attribute vec4 colour;
  uniform mat3 view;
  uniform vec3 centre, scale;
  varying vec3 place, facing;
  varying vec4 paint;
  void main() {
    place = position;
    facing = normal * view;
    paint = colour;
    gl_Position = vec4((position - centre) * view * scale, 1.0);
  }`;

const FRAGMENT_SHADER = `
  precision highp float;
  uniform vec3 low, high;
  varying vec3 place, facing;
  varying vec4 paint;
  void main() {
    if (any(lessThan(place, low)) || any(greaterThan(place, high))) discard;
    vec3 n = facing / max(length(facing), 1e-6);
    float light = 0.38 + 0.62 * abs(dot(n, vec3(-0.28, 0.4, 0.87)));
    float edge = pow(1.0 - min(abs(n.z), 1.0), 2.0);
    gl_FragColor = vec4(paint.rgb * light, min(paint.a * (1.0 + 1.2 * edge), 1.0));
  }`;

const FLOATS_PER_VERTEX = 10; // position, normal, colour with opacity
const DEPTH_BINS = 2048;

function littleEndian(base64, bytesEach) {
  const bytes = atob(base64);
  const numbers = new Uint32Array(bytes.length / bytesEach);
  for (let n = 0; n < bytes.length; n++) {
    numbers[Math.floor(n / bytesEach)] |= bytes.charCodeAt(n) << (8 * (n % bytesEach));
  }
  return numbers;
}

function unpacked(mesh) {
  const positions = Float32Array.from(littleEndian(mesh.vertices, 2), (steps, n) => mesh.corner[n % 3] + steps * mesh.step);
  return { positions, triangles: littleEndian(mesh.triangles, mesh.indexBytes) };
}

// Averaging over neighbours hides the voxels' steps in the shading, and moves no vertex.
function smoothNormals({ positions, triangles }, rounds) {
  const spread = (ofTriangle) => {
    const sums = new Float32Array(positions.length);
    for (let t = 0; t < triangles.length; t += 3) {
      const vector = ofTriangle(3 * triangles[t], 3 * triangles[t + 1], 3 * triangles[t + 2]);
      for (let n = 0; n < 9; n++) sums[3 * triangles[t + Math.floor(n / 3)] + (n % 3)] += vector[n % 3];
    }
    for (let v = 0; v < sums.length; v += 3) {
      const length = Math.sqrt(sums[v] ** 2 + sums[v + 1] ** 2 + sums[v + 2] ** 2) || 1;
      for (let axis = 0; axis < 3; axis++) sums[v + axis] /= length;
    }
    return sums;
  };
  const edge = (a, b) => [positions[b] - positions[a], positions[b + 1] - positions[a + 1], positions[b + 2] - positions[a + 2]];
  let normals = spread((a, b, c) => cross(edge(a, b), edge(a, c)));
  for (let round = 0; round < rounds; round++) {
    const n = normals;
    normals = spread((a, b, c) => [n[a] + n[b] + n[c], n[a + 1] + n[b + 1] + n[c + 1], n[a + 2] + n[b + 2] + n[c + 2]]);
  }
  return normals;
}

// Draws solids, each { mesh, colour, opacity, visible }, cut off at a box.
class Renderer {
  static on(canvas, solids, box) {
    const gl = canvas.getContext("webgl", { alpha: false, preserveDrawingBuffer: true });
    return gl && gl.getExtension("OES_element_index_uint") ? new Renderer(gl, solids, box) : null;
  }

  constructor(gl, solids, box) {
    Object.assign(this, { gl, solids, box, program: gl.createProgram() });
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(this.program));
    gl.useProgram(this.program);
    this.upload();
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.clearColor(1, 1, 1, 1);
  }

  upload() {
    const { gl } = this;
    const meshes = this.solids.map((solid) => unpacked(solid.mesh));
    const count = meshes.reduce((sum, mesh) => sum + mesh.positions.length / 3, 0);
    this.vertices = new Float32Array(count * FLOATS_PER_VERTEX);
    let next = 0;
    this.solids.forEach((solid, index) => {
      const mesh = meshes[index];
      const normals = smoothNormals(mesh, solid.opacity < 1 ? 2 : 0);
      const paint = [...[1, 3, 5].map((at) => parseInt(solid.colour.slice(at, at + 2), 16) / 255), solid.opacity];
      solid.triangles = mesh.triangles.map((vertex) => vertex + next);
      for (let v = 0; v < normals.length; v += 3, next++) {
        for (let axis = 0; axis < 3; axis++) {
          this.vertices[next * FLOATS_PER_VERTEX + axis] = mesh.positions[v + axis];
          this.vertices[next * FLOATS_PER_VERTEX + 3 + axis] = normals[v + axis];
        }
        this.vertices.set(paint, next * FLOATS_PER_VERTEX + 6);
      }
    });
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, this.vertices, gl.STATIC_DRAW);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    for (const [name, size, first] of [["position", 3, 0], ["normal", 3, 3], ["colour", 4, 6]]) {
      const location = gl.getAttribLocation(this.program, name);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, gl.FLOAT, false, 4 * FLOATS_PER_VERTEX, 4 * first);
    }
  }

  draw(camera, shown = this.solids.filter((solid) => solid.visible)) {
    const { gl, box } = this;
    const uniform = (name) => gl.getUniformLocation(this.program, name);
    const depth = Math.max(...box.map((corner) => Math.hypot(...advance(corner, camera.centre, -1)))) * 2;
    const across = 2 * camera.pixelsPerMm;
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.uniformMatrix3fv(uniform("view"), false, [...camera.right, ...camera.up, ...camera.eye]);
    gl.uniform3fv(uniform("centre"), camera.centre);
    gl.uniform3fv(uniform("scale"), [across / camera.width, across / camera.height, -1 / depth]);
    gl.uniform3fv(uniform("low"), box[0]);
    gl.uniform3fv(uniform("high"), box[1]);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    for (const opaque of [true, false]) {
      const solids = shown.filter((solid) => (solid.opacity === 1) === opaque);
      const indices = this.backToFront(solids, camera, depth);
      gl.depthMask(opaque);
      gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.DYNAMIC_DRAW);
      gl.drawElements(gl.TRIANGLES, indices.length, gl.UNSIGNED_INT, 0);
    }
  }

  // Blended in any other order, a far structure could seem the near one, and the anatomy mirrored.
  backToFront(solids, camera, depth) {
    const { vertices } = this;
    const [x, y, z] = camera.eye;
    const middle = dot(camera.centre, camera.eye);
    const binOf = (vertex) => {
      const at = vertex * FLOATS_PER_VERTEX;
      const nearness = (vertices[at] * x + vertices[at + 1] * y + vertices[at + 2] * z - middle) / depth;
      return Math.min(Math.max(Math.floor((nearness + 0.5) * DEPTH_BINS), 0), DEPTH_BINS - 1);
    };
    const starts = new Uint32Array(DEPTH_BINS + 1);
    for (const { triangles } of solids) {
      for (let t = 0; t < triangles.length; t += 3) starts[binOf(triangles[t]) + 1] += 3;
    }
    for (let bin = 0; bin < DEPTH_BINS; bin++) starts[bin + 1] += starts[bin];
    const sorted = new Uint32Array(starts[DEPTH_BINS]);
    for (const { triangles } of solids) {
      for (let t = 0; t < triangles.length; t += 3) {
        const bin = binOf(triangles[t]);
        for (let corner = 0; corner < 3; corner++) sorted[starts[bin]++] = triangles[t + corner];
      }
    }
    return sorted;
  }
}
