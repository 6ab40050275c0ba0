// Places one corner of an area's triangle, or of the rectangle around a piece of a line. mesh.ts lays out the points.

uniform highp sampler2D u_points;
uniform highp sampler2D u_moves;
uniform sampler2D u_styles; // for each shape: its colour's code, low byte first, and its size in sixths, or 0 if absent
uniform vec2 u_pen; // the opacity; a width in pixels that overrides the shape's own

out vec4 v_color;
out vec3 v_place; // the offset, and 1 over the horizon
#ifndef FILL
out vec4 v_line; // in device pixels: along it and across it; its length and half its width
#endif

vec4 item(highp sampler2D table, int index) {
  int width = textureSize(table, 0).x;
  return texelFetch(table, ivec2(index % width, index / width), 0);
}

vec4 placed(int index, out vec3 place) {
#ifdef MOVES
  vec3 move = item(u_moves, index).xyz;
#else
  vec3 move = vec3(0);
#endif
  bool overHorizon;
  place.xy = item(u_points, index).xy - move.xy * u_lag;
  vec4 clip = project(place.xy, move.z, overHorizon);
  place.z = float(overHorizon);
  return clip;
}

void main() {
#ifdef FILL
  int first = gl_VertexID;
#else
  int first = gl_VertexID / 4;
#endif
  vec4 point = item(u_points, first);
  vec3 style = round(255.0 * item(u_styles, int(point.z)).xyz);
  vec4 start = placed(first, v_place);
  v_color = colorOf(style.x + 256.0 * style.y) * u_pen.x;

#ifdef FILL
  gl_Position = style.z > 0.0 ? vec4(start.xy, 0, start.w) : NOWHERE;
#else
  vec3 endPlace;
  vec4 end = placed(first + 1, endPlace);
  bool isEnd = gl_VertexID % 4 >= 2;
  v_place = isEnd ? endPlace : v_place;

  // What lies behind the eye is cut off.
  float nearest = max(start.w, end.w) * 1e-3;
  if (start.w < nearest) start = mix(start, end, (nearest - start.w) / (end.w - start.w));
  if (end.w < nearest) end = mix(end, start, (nearest - end.w) / (start.w - end.w));

  vec2 toPixels = czm_viewport.zw / 2.0, from = start.xy / start.w * toPixels, to = end.xy / end.w * toPixels;
  float span = distance(from, to);
  vec2 ahead = span > 0.0 ? (to - from) / span : vec2(1, 0), right = vec2(ahead.y, -ahead.x);
  float radius = u_zoom.y * (u_pen.y > 0.0 ? u_pen.y : diameter(style.z / 6.0, isEnd ? end.w : start.w)) / 2.0;
  vec2 corner = vec2(isEnd ? 1 : -1, gl_VertexID % 2 == 0 ? 1 : -1) * (radius + 1.0);
  vec2 pixel = (isEnd ? to : from) + ahead * corner.x + right * (corner.y + point.w * radius);
  v_line = vec4(corner.x + (isEnd ? span : 0.0), corner.y, span, radius);
  gl_Position = style.z > 0.0 && nearest > 0.0 ? vec4(pixel / toPixels, 0, 1) : NOWHERE;
#endif
}
