// Places one agent from the bytes that the server sent. Coordinates are offsets from the middle of the frame's box,
// which keeps them small enough for 32-bit floats.

in vec4 a_position; // two uint32, each as its low and its high half
in vec2 a_motion;
in float a_color;
in float a_alt;
in float a_size;
in vec2 a_facing;

uniform mat4 u_matrix;
uniform vec4 u_box; // the box's size; a step of a_motion; how much of the motion is still to go
uniform vec4 u_marker; // the zoom at a depth of one; the icon's spread; a cell's side in pixels; the pixel ratio
uniform vec3 u_coding; // slope and intercept from a_color to the palette; the sign of a_facing
uniform sampler2D u_palette;

out vec3 v_color;
out vec3 v_square; // its middle and its side, in device pixels
out vec2 v_facing;

#ifdef PATCH
uniform vec4 u_sides; // how x and y change across a raster's cell, and down it
out vec4 v_toCell; // from pixels to shares of those sides
#endif

#ifdef EARTH
uniform vec4 u_middle; // sine and cosine of the middle's latitude; a_alt's low and scale
uniform vec3 u_eye;
uniform vec4 u_groundCell; // the middle's offset from the ground's in degrees, and cells to a degree
uniform sampler2D u_ground;

const float A = 6378137.0;
const float E2 = 0.00669437999014;

float shortWay(float degrees) {
  return degrees - 360.0 * round(degrees / 360.0);
}

float ground(vec2 offset) {
  vec2 size = vec2(textureSize(u_ground, 0));
  vec2 fromMiddle = offset + u_groundCell.xy;
  vec2 cell = vec2(shortWay(fromMiddle.x), -fromMiddle.y) * u_groundCell.zw + size / 2.0 - 0.5;
  if (any(lessThan(cell, vec2(0))) || any(greaterThanEqual(cell, size - 1.0))) return 0.0;
  ivec2 first = ivec2(cell);
  vec2 left = vec2(texelFetch(u_ground, first, 0).r, texelFetch(u_ground, first + ivec2(0, 1), 0).r);
  vec2 right = vec2(texelFetch(u_ground, first + ivec2(1, 0), 0).r, texelFetch(u_ground, first + 1, 0).r);
  vec2 rows = mix(left, right, fract(cell.x));
  return mix(rows.x, rows.y, fract(cell.y));
}

// The sine, and one less the cosine. A graphics card's own can be hundreds of metres out.
vec2 sineAndVersine(float degrees) {
  float h = radians(shortWay(degrees)) / 2.0, q = h * h;
  float s = h * (1.0 - q / 6.0 * (1.0 - q / 20.0 * (1.0 - q / 42.0 * (1.0 - q / 72.0 * (1.0 - q / 110.0)))));
  float c = 1.0 - q / 2.0 * (1.0 - q / 12.0 * (1.0 - q / 30.0 * (1.0 - q / 56.0 * (1.0 - q / 90.0 * (1.0 - q / 132.0)))));
  return 2.0 * s * vec2(c, s);
}

// Earth-centred axes, turned to the middle's meridian. Each term is a difference from the middle's, so none cancels.
vec3 onEllipsoid(vec2 offset, float height, out vec3 up) {
  vec2 lon = sineAndVersine(offset.x), lat = sineAndVersine(offset.y);
  float s0 = u_middle.x, c0 = u_middle.y;
  float ds = c0 * lat.x - s0 * lat.y, dc = -s0 * lat.x - c0 * lat.y, s = s0 + ds, c = c0 + dc;
  float w0 = sqrt(1.0 - E2 * s0 * s0), w = sqrt(1.0 - E2 * s * s);
  float n0 = A / w0, dn = A * E2 * ds * (s0 + s) / ((w0 + w) * w * w0);
  float fromAxis = (n0 + dn + height) * c;
  up = vec3(c * (1.0 - lon.y), c * lon.x, s);
  return vec3(
    (dn + height) * c + n0 * dc - fromAxis * lon.y,
    fromAxis * lon.x,
    (dn * (1.0 - E2) + height) * s + n0 * (1.0 - E2) * ds
  );
}

vec4 project(vec2 offset) {
  vec3 up;
  float height = ground(offset) + u_middle.z + a_alt * u_middle.w;
  vec3 point = onEllipsoid(offset, height, up);
  float range = length(u_eye - point), dip = -dot(u_eye - point, up) / range;
  bool overHorizon = dip > sqrt(2.0 * (max(height, 0.0) + 37.0) / A) && range > A * dip;
  return overHorizon ? vec4(0, 0, 0, -1) : u_matrix * vec4(point, 1);
}
#else
vec4 project(vec2 offset) {
  return u_matrix * vec4(offset, 0, 1);
}
#endif

vec2 place() {
  vec2 motion = a_motion.x == -32768.0 ? vec2(0) : a_motion * u_box.z;
  vec2 offset = (a_position.yw - 32768.0 + a_position.xz / 65536.0) / 65536.0 * u_box.xy - motion * u_box.w;
#ifdef WRAP
  offset -= u_box.xy * floor(offset / u_box.xy + 0.5);
#endif
  return offset;
}

float diameter(float depth) {
  return clamp(a_size * sqrt(u_marker.x / depth), max(a_size / 2.0, 1.0), max(2.5 * a_size, 12.0));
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
  float side = u_marker.w * (u_marker.z > 0.0 ? u_marker.z : diameter(clip.w) * u_marker.y);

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
    vec4 ahead = project(offset + u_coding.z * normalize(a_facing) * max(1e-3 * length(u_box.xy), 1e-6));
    v_facing = normalize((ahead.xy / ahead.w - middle) * czm_viewport.zw);
  }
#endif

  int index = int(mod(round(a_color * u_coding.x + u_coding.y), 256.0));
  v_color = a_color == 65535.0 ? vec3(0.5) : texelFetch(u_palette, ivec2(index, 0), 0).rgb;
#if defined(PATCH) && defined(EARTH)
  // Cells hide the shaded ground, so they take its light from the north-west.
  vec2 toLight = vec2(-1.0 / u_middle.y, 1) * length(u_sides.zw) * 0.707;
  v_color *= 1.0 + 0.3 * tanh((ground(offset - toLight) - ground(offset + toLight)) / (length(u_sides.zw) * 1e5));
#endif
  v_square = vec3((middle + 1.0) / 2.0 * czm_viewport.zw, side);

  // A point vanishes whole once its middle leaves the screen, so the middle is held at the edge.
  bool seen = clip.w > 0.0 && all(lessThan(abs(middle), 1.0 + side / czm_viewport.zw));
  gl_Position = seen ? vec4(clamp(middle, -0.9999, 0.9999), 0, 1) : vec4(2, 2, 2, 1);
  gl_PointSize = side + 1.0;
}
