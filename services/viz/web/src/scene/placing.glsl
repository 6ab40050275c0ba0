// What every vertex shader begins with: where a place is on the screen, and the colour and size of what is there.
// Coordinates are offsets from the middle of a box, which keeps them small enough for 32-bit floats.

uniform mat4 u_matrix;
uniform vec2 u_box; // its size
uniform float u_lag; // how much of the motion is still to go
uniform vec2 u_zoom; // at a depth of one; the pixel ratio
uniform vec2 u_coding; // slope and intercept from a colour's code to the palette
uniform sampler2D u_palette;

const vec4 NOWHERE = vec4(2, 2, 2, 1);

#ifdef EARTH
uniform vec2 u_middle; // sine and cosine of the middle's latitude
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

vec4 project(vec2 offset, float alt, out bool overHorizon) {
  vec3 up;
  float height = ground(offset) + alt;
  vec3 point = onEllipsoid(offset, height, up);
  float range = length(u_eye - point), dip = -dot(u_eye - point, up) / range;
  overHorizon = dip > sqrt(2.0 * (max(height, 0.0) + 37.0) / A) && range > A * dip;
  return u_matrix * vec4(point, 1);
}
#else
vec4 project(vec2 offset, float alt, out bool overHorizon) {
  overHorizon = false;
  return u_matrix * vec4(offset, 0, 1);
}
#endif

float diameter(float size, float depth) {
  return clamp(size * sqrt(u_zoom.x / depth), max(size / 2.0, 1.0), max(2.5 * size, 12.0));
}

// Multiplied by its opacity, as the blending wants it.
vec4 colorOf(float code) {
  int index = int(round(code * u_coding.x + u_coding.y)) % textureSize(u_palette, 0).x;
  vec4 color = code == 65535.0 ? vec4(0.5, 0.5, 0.5, 1) : texelFetch(u_palette, ivec2(index, 0), 0);
  return vec4(color.rgb * color.a, color.a);
}
