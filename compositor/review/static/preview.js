// Draws a frame in WebGL 2, with the same shaders as the OpenGL backend.

import { UserError } from "./api.js";

// The values of the `view` uniform in preview.glsl.
const SOURCE = 0;
export const ENHANCED = 1;
export const MATTE = 2;
export const GHOST = 3;

const HEADER_LENGTH_BYTES = 4;

export class Preview {
  #gl;
  /** The type and location of each active uniform, by name. */
  #uniforms = new Map();
  /** Lists of [sampler name, texture], by the server's content key. */
  #textureGroups = new Map();

  /** Resize `canvas` to the frame, and link the program from the two shader sources. */
  constructor(canvas, [width, height], [vertexSource, fragmentSource]) {
    Object.assign(canvas, { width, height });
    // The drawing buffer is preserved because the magnifier reads it.
    const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true, antialias: false, alpha: false });
    if (!gl)
      throw new UserError("this browser has no WebGL 2: enable its hardware acceleration, or use another browser");
    const program = linkProgram(gl, vertexSource, fragmentSource);
    gl.useProgram(program);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    gl.enable(gl.SCISSOR_TEST);
    for (let index = 0; index < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); index++) {
      const { name, type } = gl.getActiveUniform(program, index);
      this.#uniforms.set(name.replace("[0]", ""), { type, location: gl.getUniformLocation(program, name) });
    }
    this.#gl = gl;
  }

  /** The keys of the uploaded texture groups, which the server need not send again. */
  get cachedTextureKeys() {
    return [...this.#textureGroups.keys()];
  }

  /** Upload the textures of a packet from preview.py, delete those that it does not use, and return its header. */
  load(packet) {
    const payloadOffset = HEADER_LENGTH_BYTES + new DataView(packet).getUint32(0, true);
    const header = JSON.parse(new TextDecoder().decode(packet.slice(HEADER_LENGTH_BYTES, payloadOffset)));
    for (const [key, locations] of Object.entries(header.textureGroups)) {
      const textures = Object.entries(locations).map(([name, { shape, offset }]) => [
        name,
        this.#uploadTexture(shape, packet, payloadOffset + offset),
      ]);
      this.#textureGroups.set(key, textures);
    }
    const drawCalls = [header.camera, ...header.screens.map(({ layer }) => layer)];
    const usedKeys = new Set(drawCalls.flatMap((drawCall) => drawCall?.textureKeys ?? []));
    for (const [key, textures] of this.#textureGroups) {
      if (usedKeys.has(key)) continue;
      for (const [, texture] of textures) this.#gl.deleteTexture(texture);
      this.#textureGroups.delete(key);
    }
    return header;
  }

  /** Draw the source frame, then each of `layers` in its `view`, to the right of `wipeFraction` of the width. */
  draw(camera, layers, wipeFraction) {
    const gl = this.#gl;
    const { width, height } = gl.canvas;
    gl.viewport(0, 0, width, height);
    gl.scissor(0, 0, width, height);
    this.#drawPass(camera.textureKeys, { ...camera.uniforms, view: [SOURCE] });
    gl.scissor(Math.round(wipeFraction * width), 0, width, height);
    for (const { textureKeys, uniforms, view } of layers) {
      this.#drawPass([...camera.textureKeys, ...textureKeys], { ...uniforms, view: [view] });
    }
  }

  #drawPass(textureKeys, uniforms) {
    const gl = this.#gl;
    const textures = textureKeys.flatMap((key) => this.#textureGroups.get(key));
    for (const [unit, [name, texture]] of textures.entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      this.#setUniform(name, [unit]);
    }
    for (const [name, values] of Object.entries(uniforms)) this.#setUniform(name, values);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  #setUniform(name, values) {
    const gl = this.#gl;
    const { type, location } = this.#uniforms.get(name);
    if (type === gl.FLOAT) gl.uniform1fv(location, values);
    else if (type === gl.FLOAT_VEC2) gl.uniform2fv(location, values);
    else if (type === gl.FLOAT_VEC4) gl.uniform4fv(location, values);
    else if (type === gl.FLOAT_MAT3) gl.uniformMatrix3fv(location, false, values);
    else if (type === gl.FLOAT_MAT4x3) gl.uniformMatrix4x3fv(location, false, values);
    else gl.uniform1iv(location, values);
  }

  /** Return a texture of the image at `byteOffset`: float32 RGBA if its shape has channels, else a uint8 plane. */
  #uploadTexture([height, width, channelCount], packet, byteOffset) {
    const gl = this.#gl;
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    const [internalFormat, format, type, filter, TypedArray] = channelCount
      ? [gl.RGBA32F, gl.RGBA, gl.FLOAT, gl.NEAREST, Float32Array]
      : [gl.R8, gl.RED, gl.UNSIGNED_BYTE, gl.LINEAR, Uint8Array];
    const texels = new TypedArray(packet, byteOffset, width * height * (channelCount ?? 1));
    gl.texImage2D(gl.TEXTURE_2D, 0, internalFormat, width, height, 0, format, type, texels);
    for (const name of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, name, filter);
    for (const name of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, name, gl.CLAMP_TO_EDGE);
    return texture;
  }
}

/** Compile and link the two shaders, or throw with the driver's log. */
function linkProgram(gl, vertexSource, fragmentSource) {
  const program = gl.createProgram();
  for (const [type, source] of [
    [gl.VERTEX_SHADER, vertexSource],
    [gl.FRAGMENT_SHADER, fragmentSource],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
  return program;
}
