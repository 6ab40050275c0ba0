// Places one agent from the bytes that the server sent.

in vec4 a_position; // two uint32, each as its low and its high half
in vec2 a_motion;
in float a_color;
in float a_alt;
in float a_size;
in vec2 a_facing;
in vec2 a_feature; // a uint32 likewise, whose high half is 65535 for an agent that has no other shape

uniform vec3 u_steps; // a step of a_motion; a_alt's low and scale
uniform vec3 u_marker; // the icon's spread; a cell's side in pixels; the sign of a_facing

out vec4 v_color;
out vec3 v_square; // its middle and its side, in device pixels
out vec2 v_facing;

#ifdef PATCH
uniform vec4 u_sides; // how x and y change across a raster's cell, and down it
out vec4 v_toCell; // from pixels to shares of those sides
#endif

vec4 project(vec2 offset) {
  bool overHorizon;
  vec4 clip = project(offset, u_steps.y + a_alt * u_steps.z, overHorizon);
  return overHorizon ? vec4(0, 0, 0, -1) : clip;
}

vec2 place() {
  vec2 motion = a_motion.x == -32768.0 ? vec2(0) : a_motion * u_steps.x;
  vec2 offset = (a_position.yw - 32768.0 + a_position.xz / 65536.0) / 65536.0 * u_box - motion * u_lag;
#ifdef WRAP
  offset -= u_box * floor(offset / u_box + 0.5);
#endif
  return offset;
}

#ifdef PATCH
vec2 pixelsAlong(vec2 offset, vec2 side) {
  vec4 start = project(offset - side / 2.0), end = project(offset + side / 2.0);
  return start.w > 0.0 && end.w > 0.0 ? (end.xy / end.w - start.xy / start.w) * czm_viewport.zw / 2.0 : vec2(0);
}
#endif

void main() {
  vec2 offset = place();
  vec4 clip = project(offset);
  vec2 middle = clip.xy / clip.w;
  float side = u_zoom.y * (u_marker.y > 0.0 ? u_marker.y : diameter(a_size, clip.w) * u_marker.x);

#ifdef PATCH
  // Cells overlap by a pixel, so that no ground shows between them.
  vec2 across = pixelsAlong(offset, u_sides.xy), down = pixelsAlong(offset, u_sides.zw);
  across += normalize(across + vec2(1e-6, 0));
  down += normalize(down + vec2(0, 1e-6));
  mat2 toCell = inverse(mat2(across, down));
  v_toCell = vec4(toCell[0], toCell[1]);
  side = max(abs(across.x) + abs(down.x), abs(across.y) + abs(down.y));
#endif

  v_facing = vec2(1, 0);
#if defined(TURNS) || defined(FLIPS)
  if (a_facing != vec2(0) && a_facing.x != -32768.0) {
    vec4 ahead = project(offset + u_marker.z * normalize(a_facing) * max(1e-3 * length(u_box), 1e-6));
    v_facing = normalize((ahead.xy / ahead.w - middle) * czm_viewport.zw);
  }
#endif

  v_color = colorOf(a_color);
#if defined(PATCH) && defined(EARTH)
  // Cells hide the shaded ground, so they take its light from the north-west.
  vec2 toLight = vec2(-1.0 / u_middle.y, 1) * length(u_sides.zw) * 0.707;
  v_color.rgb *= 1.0 + 0.3 * tanh((ground(offset - toLight) - ground(offset + toLight)) / (length(u_sides.zw) * 1e5));
#endif
  v_square = vec3((middle + 1.0) / 2.0 * czm_viewport.zw, side);

  // A point vanishes whole once its middle leaves the screen, so the middle is held at the edge.
  bool seen = a_feature.y == 65535.0 && clip.w > 0.0 && all(lessThan(abs(middle), 1.0 + side / czm_viewport.zw));
  gl_Position = seen ? vec4(clamp(middle, -0.9999, 0.9999), 0, 1) : NOWHERE;
  gl_PointSize = side + 1.0;
}
